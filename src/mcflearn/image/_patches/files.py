"""Image files and Pillow images to upright arrays of pixels."""

import os
import struct
import warnings
from typing import TYPE_CHECKING

import numpy as np

from mcflearn._types import Array
from mcflearn._utils.extras import import_extra

if TYPE_CHECKING:
    from PIL.Image import Image

# Just under the size at which Pillow starts to warn of a decompression bomb.
MAX_PIXELS = 80_000_000

# Named, because some of Pillow's other readers run outside programs on the file.
FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")

_ORIENTATION_TAG = 0x0112
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


def read_pixels(path: str | os.PathLike[str], side: int) -> Array:
    """Decode a file's first frame, which the caller will shrink to at most ``side`` a side."""
    pillow = import_extra("PIL.Image", "image")
    with open(path, "rb") as file:
        try:
            with pillow.open(file, formats=FORMATS) as image:
                check_pixel_count(image.height, image.width)
                # A JPEG decodes several times faster at a half, a quarter or an eighth its size.
                image.draft(None, (4 * side, 4 * side))
                return upright_pixels(image)
        except (pillow.DecompressionBombError, pillow.DecompressionBombWarning) as error:
            raise ValueError(f"it has more than the limit of {MAX_PIXELS:,} pixels") from error
        except pillow.UnidentifiedImageError as error:
            raise ValueError(f"it is in none of the formats {', '.join(FORMATS)}") from error
        except (OSError, SyntaxError, EOFError) as error:
            raise ValueError(f"it is damaged ({error})") from error


def upright_pixels(image: "Image") -> Array:
    """Return a Pillow image as grey, RGB or RGBA values, turned as its EXIF data says."""
    check_pixel_count(image.height, image.width)
    image.load()  # which turns a TIFF upright, and removes its tag
    if turn := _TURNS.get(_orientation(image)):
        image = image.transpose(import_extra("PIL.Image", "image").Transpose[turn])
    # Converting 16-bit, 32-bit or float grey would clip it at 255.
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def _orientation(image: "Image") -> int:
    """The EXIF orientation, or 1 for upright where it is absent or damaged.

    Pillow's `exif_transpose` writes all the tags out again, and fails if any has the wrong type.
    """
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            orientation = image.getexif().get(_ORIENTATION_TAG)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return 1
    return orientation if isinstance(orientation, int) else 1


def check_pixel_count(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"its {height:,} x {width:,} pixels are over the limit of {MAX_PIXELS:,}")

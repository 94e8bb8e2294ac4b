"""Images of any size, range and colour mode, brought one at a time to a single form."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np
from scipy import sparse

from mcflearn._io.files.errors import InputError
from mcflearn._types import Array
from mcflearn._utils.extras import import_extra
from mcflearn.image._patches.files import check_pixel_count, read_pixels, upright_pixels

if TYPE_CHECKING:
    from PIL.Image import Image

# An array of images, or any mix of arrays, Pillow images and paths.
ImagesLike: TypeAlias = "Array | Iterable[Array | Image | str | os.PathLike[str]]"

_MAX_CHANNELS = 4
# ITU-R BT.601, as in Pillow's conversion to grey.
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


class Images:
    """A checked collection of arrays, Pillow images or paths, none read until it is asked for."""

    def __init__(self, images: ImagesLike) -> None:
        self._items = _as_sequence(images)

    def __len__(self) -> int:
        return len(self._items)

    def shape(self, index: int, side: int) -> tuple[int, int, int]:
        """Return an image's height, width and colours (1 or 3), exact up to ``side`` a side."""
        with self._naming(index):
            height, width, channels = _pixels(self._items[index], side).shape
        return height, width, 3 if channels >= 3 else 1

    def standardised(self, index: int, shape: tuple[int, ...]) -> Array:
        """Return an image as float32 of that height, width and colours, with unit variance."""
        with self._naming(index):
            return _standardise(_pixels(self._items[index], max(shape[:2])), shape)

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            item = self._items[index]
            name = f"image file {str(item)!r}" if _is_path(item) else f"image {index} of X"
            raise InputError(f"Cannot use {name}: {error}.") from error


def _is_path(item: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(item, str | os.PathLike)


def _is_pillow_image(item: object) -> TypeGuard["Image"]:
    return hasattr(item, "getbands")


def _as_sequence(images: ImagesLike) -> Array | Sequence[object]:
    single = _is_path(images) or _is_pillow_image(images) or not isinstance(images, Iterable)
    if single or isinstance(images, bytes | Mapping | set) or sparse.issparse(images):
        raise ValueError(
            f"X must be a list or dense array of images or of paths, got {type(images).__name__}. "
            "Put a single image in a list."
        )
    items = _check_stack(np.asarray(images)) if hasattr(images, "__array__") else list(images)
    if len(items) == 0:
        raise ValueError("X must hold at least one image, got none.")
    return items


def _check_stack(stack: Array) -> Array:
    if stack.dtype.kind in "OUT" and stack.ndim > 0 and stack.shape[1:] in ((), (1,)):
        return stack.ravel()
    # One colour image would otherwise pass for a stack of very narrow grey ones.
    one_image = stack.ndim == 3 and stack.shape[2] <= _MAX_CHANNELS < stack.shape[1]
    if one_image or stack.ndim not in (3, 4):
        raise ValueError(
            "X must have shape (n_images, height, width) or (n_images, height, width, channels), "
            f"got {stack.shape}. Put a single image in a list, and reshape flattened ones."
        )
    return stack


def _pixels(item: object, side: int) -> Array:
    """Return real values of shape (height, width, 1 to 4)."""
    if _is_path(item):
        item = read_pixels(item, side)
    pixels = upright_pixels(item) if _is_pillow_image(item) else np.asarray(item)
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"pixels must be real numbers, got dtype {pixels.dtype}")
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or pixels.shape[2] > _MAX_CHANNELS or pixels.size == 0:
        raise ValueError(
            "its shape must be (height, width) or (height, width, channels), with 1 to "
            f"{_MAX_CHANNELS} channels last and at least one pixel, got {pixels.shape}"
        )
    check_pixel_count(*pixels.shape[:2])
    return pixels


def _standardise(pixels: Array, shape: tuple[int, ...]) -> Array:
    height, width, n_colours = shape
    image = np.stack([_resize(plane, height, width) for plane in _colour_planes(pixels)], axis=2)
    if image.shape[2] > n_colours:
        image = (image * _LUMA).sum(axis=2, keepdims=True)
    elif image.shape[2] < n_colours:
        image = image.repeat(n_colours, axis=2)
    # With each image on its own scale, it never matters whether white was 1, 255 or 65,535.
    image -= image.mean()
    image /= image.std() or 1
    return image


def _colour_planes(pixels: Array) -> Iterator[Array]:
    """Yield each colour as float32 within [0, 1]; one at a time, as a photograph is large."""
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite(high - low):
        raise ValueError("pixels must be finite, got NaN or infinity")
    n_colours = 3 if pixels.shape[2] >= 3 else 1
    has_alpha = pixels.shape[2] > n_colours
    if has_alpha:
        low = min(low, 0.0)  # Only an alpha of zero is fully clear.

    def plane(channel: int) -> Array:
        values = pixels[:, :, channel].astype(np.result_type(pixels.dtype, np.float32))
        values -= low
        values /= high - low or 1
        return values.astype(np.float32, copy=False)

    opacity = plane(n_colours) if has_alpha else None
    for channel in range(n_colours):
        # Over mid-grey, both black and white drawings on a clear background stay visible.
        yield plane(channel) if opacity is None else (plane(channel) - 0.5) * opacity + 0.5


def _resize(plane: Array, height: int, width: int) -> Array:
    if plane.shape == (height, width):
        return plane
    pillow = import_extra("PIL.Image", "image")
    return np.asarray(pillow.fromarray(plane).resize((width, height), pillow.Resampling.BICUBIC))

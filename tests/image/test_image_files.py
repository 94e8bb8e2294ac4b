import pickle
import struct
import subprocess
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from benchmarks import cifar_data
from mcflearn.image._patches.images import Images


def assert_same_counts(words, first, second):
    assert_array_equal(words.transform(first).toarray(), words.transform(second).toarray())


@pytest.mark.parametrize("suffix", ["png", "bmp", "tiff", "ppm"])
def test_files_and_pillow_images_equal_their_arrays(photos, words, tmp_path, suffix):
    path, image = tmp_path / f"a.{suffix}", Image.fromarray(photos[0])
    image.save(path)
    column = pd.Series([str(path)], index=[5])
    for images in ([path], [image], np.array([str(path)]), column, column.to_frame()):
        assert_same_counts(words, images, photos[:1])


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("1", "png"), ("L", "png"), ("P", "gif"), ("LA", "png"), ("RGBA", "png"), ("CMYK", "tiff")],
)
def test_every_mode_is_read_as_it_looks(photos, words, tmp_path, mode, suffix):
    image = Image.fromarray(photos[0]).resize((40, 25)).convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    assert_same_counts(words, [tmp_path / f"a.{suffix}"], [np.asarray(image.convert("RGB"))])


def test_sixteen_bits_are_not_clipped(photos, words, tmp_path):
    Image.fromarray(photos[0, ..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert_same_counts(words, [tmp_path / "a.png"], photos[:1, ..., 0])


@pytest.mark.parametrize("suffix", ["png", "jpg", "tiff", "webp"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    upright = np.add.outer(np.arange(300), np.zeros(200)) * 0.8
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = Image.fromarray(np.rot90(upright).astype(np.uint8)).convert("RGB")
    sideways.save(tmp_path / f"a.{suffix}", exif=exif)
    images = Images([tmp_path / f"a.{suffix}", upright])
    assert images.shape(0, 300) == (300, 200, 3)
    difference = images.standardised(0, (12, 8, 1)) - images.standardised(1, (12, 8, 1))
    assert abs(difference).max() < 0.05


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_clear_background_stays_visible(words, ink):
    drawing = np.full((14, 17, 4), ink, dtype=np.uint8)
    drawing[..., 3] = 255 * np.eye(14, 17)
    assert_same_counts(words, [Image.fromarray(drawing)], [np.eye(14, 17) * (ink - 128)])


def test_an_evenly_translucent_image_keeps_its_content(photos, words):
    photo = photos[0] // 2 + 128
    assert_same_counts(words, [np.dstack([photo, np.full((14, 17), 100)])], [photo])


def test_unreadable_files_are_named(photos, words, tmp_path):
    path = tmp_path / "a.png"
    with pytest.raises(FileNotFoundError, match=r"a\.png"):
        words.transform([path])
    Image.fromarray(photos[0]).save(path)
    for content, message in (
        (path.read_bytes()[:200], "damaged"),
        (b"text", "none of the formats"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=rf"a\.png.*{message}"):
            words.transform([path])


@pytest.mark.parametrize("side", [9_000, 10_000, 100_000])
def test_a_huge_file_is_refused_from_its_header(words, tmp_path, side):
    path = tmp_path / "a.png"
    Image.new("L", (1, 1)).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(ValueError, match="limit of 80,000,000"):
        words.transform([path])


def test_a_codebook_needs_neither_scikit_learn_nor_numba(photos, words, tmp_path):
    Image.fromarray(photos[0]).save(tmp_path / "a.png")
    script = (
        "import pickle, sys; counts = pickle.load(sys.stdin.buffer).transform(['a.png']);"
        "print(counts.shape, {'sklearn', 'numba'} & set(sys.modules))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps(words.codebook_), cwd=tmp_path
    )
    assert printed.strip() == b"(1, 64) set()"


def test_cifar_counts_follow_file_numbers_and_are_cached(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("MCFLEARN_CIFAR", str(tmp_path))
    for part in cifar_data.PARTS:
        (tmp_path / part).mkdir()
        for name, photo in zip(("10_cat", "2_dog", "1_frog"), photos, strict=False):
            Image.fromarray(photo).save(tmp_path / part / f"{name}.png")
    X_train, y_train, X_test, _ = cifar_data.counts(tmp_path / "cache", n_words=4)
    assert list(y_train) == ["frog", "dog", "cat"]
    assert X_train.shape == X_test.shape == (3, 16)
    assert_array_equal(cifar_data.images("test")[0], photos[2::-1])

    monkeypatch.delattr(cifar_data, "VisualWords")
    assert (cifar_data.counts(tmp_path / "cache", n_words=4)[0] != X_train).nnz == 0


def test_a_mistyped_exif_tag_does_not_stop_the_rotation(tmp_path):
    # An orientation, and an XResolution that is text where a fraction belongs.
    tags = struct.pack("<HHHIHxxHHI4sI", 2, 0x112, 3, 1, 6, 0x11A, 2, 3, b"72", 0)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + tags
    Image.new("RGB", (30, 20)).save(tmp_path / "a.jpg", exif=exif)
    assert Images([tmp_path / "a.jpg"]).shape(0, 64) == (30, 20, 3)

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from mcflearn.image import VisualWords
from mcflearn.image._patches import codebook, learning


def test_counts_equal_a_loop_over_patches(photos, words, monkeypatch):
    monkeypatch.setattr(codebook, "TILE_SCORES", 16 * 13)
    filters = words.codebook_.filters
    expected = np.zeros((3, 2, 2, 16))
    for index, photo in enumerate(photos[:3]):
        for row, column in np.ndindex(8, 11):
            patch = (photo[row : row + 7, column : column + 7].ravel() - photo.mean()) / photo.std()
            patch -= codebook.BRIGHTNESS_REMOVED * patch.mean()
            patch /= np.sqrt(np.mean(patch**2) + codebook.CONTRAST_FLOOR)
            word = np.argmax(patch @ filters[:-1] + filters[-1])
            expected[index, int(row >= 4), int(column >= 6), word] += 1
    assert_array_equal(words.transform(photos[:3]).toarray(), expected.reshape(3, -1))


def test_output_is_compact_csr(photos, words):
    counts = words.transform(photos)
    assert (counts.format, counts.shape) == ("csr", (40, 64))
    assert (counts.dtype, counts.indices.dtype) == (np.float32, np.int32)
    assert all((np.diff(row.indices) > 0).all() for row in counts)
    assert counts.data.min() >= 1


def test_whitening_evens_out_all_but_faint_directions():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((3, 3)))[0]
    rows = rng.standard_normal((20_000, 3)) * [0.001, 5, 50] @ rotation
    whitened = rows @ learning._whitening(rows)
    assert_allclose(np.linalg.eigvalsh(np.cov(whitened.T)), [0, 1, 1], atol=0.01)


def test_kmeans_moves_a_centre_to_the_mean_direction():
    points = np.array([[0.6, 0.8], [0.6, -0.8]], dtype=np.float32)
    centres = learning._spherical_kmeans(
        points, 1, np.random.default_rng(0), lambda function, total, _: [function(range(total))]
    )
    assert_allclose(centres, [[1, 0]], atol=1e-6)


def test_pipeline_learns_digits():
    digits = load_digits()
    model = make_pipeline(VisualWords(100, patch_size=4), RidgeClassifier(10))
    assert cross_val_score(model, digits.images[:900], digits.target[:900], cv=2).mean() > 0.8


def test_seed_decides_the_result_and_threads_do_not(photos, words):
    expected = words.transform(photos).toarray()
    for n_jobs in (1, 3):
        counts = VisualWords(16, n_jobs=n_jobs).fit_transform(photos)
        assert_array_equal(counts.toarray(), expected)
    assert (VisualWords(16, random_state=1).fit_transform(photos).toarray() != expected).any()


def test_a_row_does_not_depend_on_the_others(photos, words):
    assert_array_equal(
        words.transform(photos[::-3]).toarray(), words.transform(photos)[::-3].toarray()
    )


@pytest.mark.parametrize(
    "convert",
    [
        list,
        iter,
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X / 255,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.uint16) * 257,
        lambda X: (X.astype(int) - 128).astype(np.int8),
        lambda X: X * 1e200,
        lambda X: X + 1e12,
        lambda X: np.concatenate([X, np.full_like(X[..., :1], 255)], axis=3),
    ],
)
def test_container_and_pixel_range_do_not_matter(photos, words, convert):
    assert_array_equal(
        words.transform(convert(photos)).toarray(), words.transform(photos).toarray()
    )


def test_fit_transform_reads_an_iterator_once(photos):
    assert VisualWords(4).fit_transform(iter(photos)).shape == (40, 16)


def test_input_is_left_unchanged(photos):
    images = photos.astype(np.float32)
    VisualWords(4).fit_transform(images)
    assert_array_equal(images, photos)


def test_grey_and_colour_images_meet_in_either_direction(photos, words):
    grey = photos[..., 0]
    grey_words = VisualWords(16).fit(grey)
    assert grey_words.codebook_.image_shape == (14, 17, 1)
    for model in (words, grey_words):
        as_colour = model.transform(np.stack([grey] * 3, axis=3))
        assert_array_equal(as_colour.toarray(), model.transform(grey).toarray())


@pytest.mark.parametrize(
    ("shapes", "image_size", "expected"),
    [
        ([(10, 12), (20, 30, 3), (40, 50)], "auto", (20, 30, 3)),
        ([(300, 600)], "auto", (32, 64, 1)),
        ([(1, 1), (3, 3)], "auto", (8, 8, 1)),
        ([(10, 12)], 9, (9, 9, 1)),
        ([(10, 12, 4)], (20, 9), (20, 9, 3)),
    ],
)
def test_images_are_brought_to_one_size(shapes, image_size, expected):
    images = [np.random.default_rng(0).random(shape) for shape in shapes]
    model = VisualWords(4, image_size=image_size).fit(images)
    assert model.codebook_.image_shape == expected
    assert_array_equal(model.transform(images).sum(axis=1), (expected[0] - 6) * (expected[1] - 6))


@pytest.mark.parametrize(
    "images", [np.zeros((3, 9, 9)), np.full((1, 9, 9, 3), 0.1), np.eye(9, dtype=bool)[None]]
)
def test_few_or_constant_images_keep_the_full_width(images):
    model = VisualWords().fit(images)
    counts = model.transform(images)
    assert np.isfinite(model.codebook_.filters).all()
    assert counts.shape == (len(images), 8192)
    assert_array_equal(counts.sum(axis=1), 9)


def test_a_plain_background_does_not_use_up_the_words(photos):
    images = np.concatenate([photos[:2], np.zeros_like(photos)])
    counts = VisualWords(16).fit_transform(images).toarray()
    assert counts.reshape(-1, 16).any(axis=0).all()


def test_clone_pickle_and_feature_names(photos, words):
    expected = words.transform(photos).toarray()
    for copy in (pickle.loads(pickle.dumps(words)), clone(words).fit(photos)):
        assert_array_equal(copy.transform(photos).toarray(), expected)
    names = make_pipeline(words).get_feature_names_out()
    assert (len(names), names[0], names[17]) == (64, "top_left_word0", "top_right_word1")
    with pytest.raises(NotFittedError):
        clone(words).transform(photos)


def test_progress_bar_shows_only_when_wanted(photos, capsys):
    VisualWords(4).fit_transform(photos)
    assert capsys.readouterr() == ("", "")
    VisualWords(4, progress=True).fit_transform(photos)
    out, err = capsys.readouterr()
    assert (out, err.count("100%")) == ("", 2)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "at least one image"),
        ("cat.png", "single image in a list"),
        (None, "got NoneType"),
        (sparse.eye(9).tocsr(), "dense array"),
        (np.zeros((5, 784)), "reshape flattened"),
        (np.zeros((32, 32, 3)), "single image in a list"),
        (np.zeros((2, 3, 32, 32)), "channels last"),
        ([np.zeros((0, 9))], "at least one pixel"),
        ([np.zeros((9, 9)), np.full((9, 9), np.nan)], "image 1 of X: pixels must be finite"),
        ([np.full((9, 9), np.inf)], "must be finite"),
        ([np.zeros((9, 9), complex)], "real numbers"),
        ([np.broadcast_to(0, (10_000, 10_000))], "limit of 80,000,000"),
    ],
)
def test_bad_images_are_refused(words, images, message):
    for method in (VisualWords(4).fit, words.transform):
        with pytest.raises(ValueError, match=message):
            method(images)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_words", 0),
        ("n_words", 2.5),
        ("n_words", 10**9),
        ("patch_size", 1),
        ("image_size", 7),
        ("image_size", (32, 5000)),
        ("image_size", "large"),
        ("n_jobs", 0),
    ],
)
def test_bad_parameters_are_refused(photos, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        VisualWords(**{name: value}).fit(photos)


@pytest.mark.parametrize(
    "change", [{"image_shape": (10**6, 14, 3)}, {"image_shape": (14, 17, 1)}, {"n_words": 2}]
)
def test_an_inconsistent_codebook_is_refused(words, change):
    with pytest.raises(ValueError, match=r"must be|do not suit"):
        dataclasses.replace(words.codebook_, **change)

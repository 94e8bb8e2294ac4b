import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mcflearn.text import TextVectorizer

TEXTS = ["good good film", None, "bad film"]


@pytest.mark.parametrize(
    "container",
    [
        list,
        tuple,
        iter,
        np.array,
        pd.Series,
        pl.Series,
        lambda texts: [np.nan if text is None else text for text in texts],
        lambda texts: np.array([text or "" for text in texts]),
        lambda texts: np.array(texts)[:, None],
        lambda texts: pd.Series(texts, dtype="string", index=[5, 3, 1]),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.DataFrame({"text": texts}),
        lambda texts: pl.DataFrame({"text": texts}),
    ],
)
def test_containers(container):
    vectorizer = TextVectorizer(word_ngrams=(1, 1))
    expected = [[0, 1, 2], [0, 0, 0], [1, 1, 0]]
    assert vectorizer.fit_transform(container(TEXTS)).toarray().tolist() == expected
    assert vectorizer.transform(container(TEXTS)).toarray().tolist() == expected


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one text", "single str"),
        (b"one text", "single bytes"),
        ([b"one text"], "row 0 is bytes"),
        (["a", 3], "row 1 is int"),
        ([["a", "b"]], "row 0 is list"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), r"shape \(1, 2\)"),
        (pl.DataFrame({"a": ["x"], "b": ["y"]}), r"shape \(1, 2\)"),
        (np.array("one text"), r"shape \(\)"),
        ({"text": ["a"]}, "not dict"),
        ({"a", "b"}, "not set"),
        (None, "not NoneType"),
    ],
)
def test_what_is_not_a_list_of_texts(X, message):
    vectorizer = TextVectorizer().fit(TEXTS)
    for method in (vectorizer.transform, vectorizer.fit):
        with pytest.raises(ValueError, match=f"^X must.*{message}"):
            method(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("word_ngrams", (2, 1)),
        ("word_ngrams", None),
        ("char_ngrams", 3),
        ("char_ngrams", (0, 2)),
        ("min_df", 0.5),
        ("min_df", 3),
        ("max_features", 0),
        ("weighting", "idf"),
        ("normalize", "l1"),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        TextVectorizer(**{name: value}).fit(TEXTS)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"weighting": "presence"}, [0, 1, 1]),
        ({"normalize": True}, np.array([0, 1, 2]) / 5**0.5),
        (
            {"weighting": "tfidf", "normalize": False},
            [0, 1 + np.log(4 / 3), (1 + np.log(2)) * (1 + np.log(4 / 2))],
        ),
    ],
)
def test_weightings(settings, expected):
    matrix = TextVectorizer(word_ngrams=(1, 1), **settings).fit_transform(TEXTS)
    assert_allclose(matrix.toarray()[0], expected, rtol=1e-6)


def test_clone_and_pickle():
    vectorizer = TextVectorizer(char_ngrams=(2, 3), weighting="tfidf")
    expected = vectorizer.fit_transform(TEXTS).toarray()
    assert_array_equal(pickle.loads(pickle.dumps(vectorizer)).transform(TEXTS).toarray(), expected)
    assert_array_equal(clone(vectorizer).fit(TEXTS).transform(TEXTS).toarray(), expected)
    assert vectorizer.transform([]).shape == (0, expected.shape[1])
    with pytest.raises(NotFittedError):
        clone(vectorizer).transform(TEXTS)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (["a good film", "a bad film"], ["so GOOD", "so bad"]),
        (["यह किताब अच्छी है", "यह किताब खराब है"], ["बहुत अच्छी", "बहुत खराब"]),
        (["هذا كتاب جميل", "هذا كتاب ممل"], ["الفيلم الجميل", "الفيلم الممل"]),
        (["我很喜欢这本书", "我很讨厌这本书"], ["他喜欢电影", "他讨厌电影"]),
        (["この本は最高です", "この本は退屈です"], ["最高の映画", "退屈な映画"]),
    ],
)
def test_pipeline(train, test):
    model = make_pipeline(TextVectorizer(char_ngrams=(2, 5)), LogisticRegression())
    assert model.fit(train, ["good", "bad"]).predict(test).tolist() == ["good", "bad"]


@pytest.mark.parametrize("column", ["text", ["text"]])
def test_feature_names_in_a_column_transformer(column):
    step = ColumnTransformer([("t", TextVectorizer(char_ngrams=(3, 3)), column)])
    names = step.fit(pd.DataFrame({"text": ["Oh no"], "n": [1]})).get_feature_names_out()
    expected = ["no", "oh", "oh no", "chars[ no]", "chars[ oh]", "chars[no ]", "chars[oh ]"]
    assert names.tolist() == [f"t__{name}" for name in expected]


@pytest.mark.parametrize("piece", ["ab", "\u0301\u0316", "a'", "🇫", "\0", "\ud800"], ids=ascii)
def test_a_megabyte_without_a_space(piece):
    texts = ["a" + piece * (2**20 // len(piece.encode("utf-8", "surrogatepass"))), "z"]
    matrix = TextVectorizer(char_ngrams=(2, 5), weighting="tfidf").fit_transform(texts)
    assert matrix.shape[1] < 100
    assert_allclose(matrix.power(2).sum(axis=1), 2, rtol=1e-5)

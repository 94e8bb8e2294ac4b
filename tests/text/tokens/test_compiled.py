"""The compiled path against the NumPy path, and the rule that chooses between them."""

import itertools
import pickle
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn  # noqa: F401  (only a process that has loaded it warms up)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mcflearn.text._tokens import compiled, learn_vocabulary, tokenize, warming
from mcflearn.text._tokens.scoring import TextScorer
from tests.text.tokens.test_tokenize import PIECES, SPLITS

SCRIPTS = [text for text, _ in SPLITS] + [
    "Это ОЧЕНЬ хорошая книга, ΟΔΥΣΣΕΥΣ! הספר הזה טוב",
    "".join(map(chr, range(128))),
    "a''b 'a' '' a'b'c' é'a a'é '\u0301a #\u20e3a ÿ 𐌰𐌱 \x80\x85\u2028",
    "abcdefg abcdefgh abcdefghi abcdefghj abcdefghijklmnop abcdefghijklmnopq",
    "again " * 100,
]
TRAIN = [*SCRIPTS, *map("".join, np.random.default_rng(0).choice(np.array(PIECES, "O"), (99, 20)))]
TEST = [*SCRIPTS, *(text[::-1] for text in TRAIN), "abcdefghk abcdefghijklmnoz abcdefghijklmno"]
SETTINGS = [
    {"word_ngrams": (1, 3), "char_ngrams": (1, 5), "weighting": "tfidf", "mark_ends": True},
    {"word_ngrams": (1, 2), "char_ngrams": (2, 5), "weighting": "tfidf", "min_df": 2},
    {"word_ngrams": (2, 3), "char_ngrams": (4, 4), "weighting": "presence", "mark_ends": True},
    {"word_ngrams": (1, 1), "normalize": True},
    {"word_ngrams": None, "char_ngrams": (2, 3), "max_features": 50},
    {"word_ngrams": (300, 400), "char_ngrams": (12, 14), "min_df": 50},
]
WIDEST = learn_vocabulary(tokenize(TRAIN), **SETTINGS[0])


def on_both_paths(compute):
    for is_compiled in (False, True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(warming.warmth, "compiled", is_compiled)
            patch.setattr(warming.warmth, "repays", lambda _: warming.warmth.compiled)
            result = compute()
        yield result


def assert_same_matrix(expected, found):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.indices.dtype == found.indptr.dtype == np.int32
    assert_array_equal(found.indptr, expected.indptr)
    assert_array_equal(found.indices, expected.indices)
    assert_array_equal(found.data, expected.data)


@pytest.mark.parametrize("options", SETTINGS, ids=str)
def test_both_paths_learn_count_and_weigh_alike(options, monkeypatch):
    monkeypatch.setattr(compiled, "BATCH_CHARACTERS", 500)
    monkeypatch.setattr(compiled, "BATCH_TOKENS", 200)
    fitted, twin = on_both_paths(lambda: learn_vocabulary(tokenize(TRAIN), **options))
    assert_array_equal(fitted.feature_names(), twin.feature_names())
    assert_array_equal(fitted.idf, twin.idf)
    assert fitted.compiled is not None
    for texts in (TEST, [""], []):
        assert_same_matrix(*on_both_paths(lambda texts=texts: fitted.transform(texts, 2)))
        assert_same_matrix(*on_both_paths(lambda texts=texts: fitted.count(tokenize(texts), 2)))


@settings(deadline=None, derandomize=True, database=None, max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(), max_size=4)
)
def test_both_paths_agree_on_any_text(texts):
    assert_same_matrix(*on_both_paths(lambda: WIDEST.transform(texts)))


def test_both_paths_agree_on_every_kind_of_character():
    characters = [chr(point) for point in range(sys.maxunicode + 1)]
    chosen = [c for c in characters if unicodedata.decomposition(c)] + characters[:0x20000:17]
    texts = [f"{c} A{c}'{c}!{c}" for c in chosen]
    fitted = learn_vocabulary(tokenize(texts))
    assert_same_matrix(*on_both_paths(lambda: fitted.transform(texts)))


@pytest.mark.parametrize("form", ["dense", "unpacked", "sparse"])
@pytest.mark.parametrize("n_outputs", [1, 21])
def test_scores_are_the_matrix_times_the_weights(form, n_outputs, monkeypatch):
    monkeypatch.setattr(compiled, "BATCH_CHARACTERS", 500)
    if form == "sparse":
        monkeypatch.setattr(compiled, "MOST_DENSE_WEIGHTS", 0)
    weights = np.random.default_rng(0).normal(size=(WIDEST.n_features, n_outputs)).clip(0)
    scorer = TextScorer(WIDEST, weights if form == "dense" else sparse.csr_matrix(weights))

    def together_and_alone():
        with ThreadPoolExecutor(3) as pool:
            return scorer(TEST), np.vstack(list(pool.map(scorer, [[text] for text in TEST[:30]])))

    results = list(on_both_paths(together_and_alone))
    for together, alone in results:
        assert_array_equal(together, results[0][0])
        assert_allclose(together, WIDEST.transform(TEST) @ weights, rtol=1e-5)
        assert_array_equal(alone, together[:30])
    assert b"Compiled" not in pickle.dumps(scorer)


def test_very_long_ngrams_stay_on_the_numpy_path():
    fitted = learn_vocabulary(tokenize(SCRIPTS), word_ngrams=(1, 50))
    assert fitted.compiled is None
    assert_same_matrix(*on_both_paths(lambda: fitted.transform(SCRIPTS)))


@pytest.mark.parametrize(("is_on_disk", "calls"), [(True, 101), (False, 10_001)])
def test_a_loop_waits_longer_to_compile_than_to_load(monkeypatch, is_on_disk, calls):
    monkeypatch.setattr(compiled, "is_compiled", lambda: is_on_disk)
    warmth = warming.Warmth()
    assert next(call for call in itertools.count(1) if warmth.repays(0)) == calls


def test_a_fit_on_much_text_compiles_for_later_processes():
    warmth = warming.Warmth()
    assert [warmth.repays(size) for size in (10**4, 10**6, 0)] == [False, True, True]
    WIDEST.compiled.transform([""], 1)
    assert compiled.is_compiled()


def test_a_process_without_scikit_learn_never_loads_numba():
    code = """
import sys
from mcflearn.text._tokens import learn_vocabulary, tokenize
vocabulary = learn_vocabulary(tokenize(["a b"]))
for text in ["a"] * 200 + ["a" + " " * 10**7]:
    vocabulary.transform([text])
print({"sklearn", "numba"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

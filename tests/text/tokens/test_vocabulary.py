from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer

from mcflearn.text._tokens import (
    inverse_document_frequency,
    learn_vocabulary,
    ngrams,
    reweight,
    sequences,
    tokenize,
    vocabulary,
    warming,
    weighting,
)


def random_texts(seed, n_texts=60):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("abé_"), rng.integers(1, 6))) for _ in range(25)]
    words += ["中", "!", "[", "]", "chars", f"only{seed}"]
    return [" ".join(rng.choice(words, rng.integers(15))) for _ in range(n_texts)]


TRAIN, TEST = random_texts(0), random_texts(1)


def plain_counts(text, word_ngrams, char_ngrams):
    def runs(items, lengths):
        sizes = range(lengths[0], lengths[1] + 1) if lengths else []
        return [items[i : i + n] for n in sizes for i in range(len(items) - n + 1)]

    names = [" ".join(run) for run in runs(text.split(), word_ngrams)]
    names += [f"chars[{run}]" for word in text.split() for run in runs(f" {word} ", char_ngrams)]
    return Counter(names)


def assert_canonical(matrix):
    assert (matrix.format, matrix.dtype) == ("csr", np.float32)
    assert matrix.indices.dtype == matrix.indptr.dtype == np.int32
    assert all((np.diff(row) > 0).all() for row in np.split(matrix.indices, matrix.indptr))
    assert matrix.data.all()


@pytest.fixture(autouse=True)
def _numpy_path(monkeypatch):
    """test_compiled.py compares the other path with this one."""
    monkeypatch.setattr(warming.warmth, "repays", lambda _: False)


@pytest.fixture(params=["whole", "in blocks"])
def _block_sizes(request, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr(sequences, "BLOCK_SYMBOLS", 40)
        monkeypatch.setattr(vocabulary, "BATCH_CHARACTERS", 500)
        monkeypatch.setattr(weighting, "_BLOCK_VALUES", 100)


@pytest.mark.usefixtures("_block_sizes")
@pytest.mark.parametrize(("min_df", "max_features"), [(1, None), (3, None), (1, 45)])
@pytest.mark.parametrize(
    "ranges",
    [
        ((1, 1), None),
        ((1, 2), (2, 5)),
        ((2, 4), (1, 1)),
        (None, (3, 4)),
        ((1, 10**9), (1, 10**9)),
        ((30, 40), (2, 2)),
    ],
    ids=str,
)
def test_counts_equal_plain_counting(ranges, min_df, max_features):
    fitted = learn_vocabulary(
        tokenize(TRAIN),
        word_ngrams=ranges[0],
        char_ngrams=ranges[1],
        min_df=min_df,
        max_features=max_features,
    )
    ranges = [lengths and (lengths[0], min(lengths[1], 50)) for lengths in ranges]
    names = fitted.feature_names().tolist()
    frequency = Counter(name for text in TRAIN for name in plain_counts(text, *ranges))
    largest = sorted((df for df in frequency.values() if df >= min_df), reverse=True)
    assert len(set(names)) == len(names)
    assert sorted((frequency[name] for name in names), reverse=True) == largest[:max_features]

    texts = TRAIN + TEST
    expected = [plain_counts(text, *ranges) for text in texts]
    for matrix in (fitted.transform(texts), fitted.count(tokenize(texts))):
        assert_canonical(matrix)
        assert matrix.toarray().tolist() == [[row[name] for name in names] for row in expected]


@pytest.mark.usefixtures("_block_sizes")
def test_tfidf_is_scikit_learns_in_each_block():
    corpus = tokenize(TRAIN)
    fitted = learn_vocabulary(corpus, char_ngrams=(2, 5), min_df=2, weighting="tfidf")
    train, test = fitted.count(corpus), fitted.count(tokenize(TEST))
    matrix = fitted.transform(TEST)
    assert_canonical(matrix)
    for block in fitted.blocks:
        expected = (
            TfidfTransformer(sublinear_tf=True).fit(train[:, block]).transform(test[:, block])
        )
        assert_allclose(matrix[:, block].toarray(), expected.toarray(), rtol=1e-5)
    one_at_a_time = [fitted.transform([text]).toarray()[0] for text in TEST]
    assert_allclose(one_at_a_time, matrix.toarray(), rtol=1e-6)


def test_reweighting_a_fold_equals_learning_from_its_rows():
    corpus, rows = tokenize(TRAIN), np.arange(0, 60, 3)
    settings = {"char_ngrams": (2, 4), "min_df": 2, "weighting": "tfidf"}
    whole, fold = (learn_vocabulary(part, **settings) for part in (corpus, corpus.take(rows)))
    counts = whole.count(corpus)
    idf = inverse_document_frequency(counts, rows, min_df=2)
    matrix = reweight(counts, "tfidf", idf, whole.blocks)
    assert_canonical(matrix)
    assert_array_equal(whole.feature_names(idf > 0), fold.feature_names())
    assert_allclose(matrix[:, idf > 0].toarray(), fold.transform(TRAIN).toarray(), rtol=1e-5)
    assert (counts != whole.count(corpus)).nnz == 0


def test_character_counts_fold_into_words():
    fitted, corpus = learn_vocabulary(tokenize(TRAIN), char_ngrams=(2, 5)), tokenize(TEST)
    folded = corpus.word_counts() @ fitted.characters.count_in_words(corpus.words)
    assert_array_equal(folded.toarray(), fitted.count(corpus)[:, fitted.blocks[1]].toarray())


def test_a_few_words_are_found_without_a_dict():
    fitted = learn_vocabulary(tokenize([f"w{n} é{n} 𐌰{n}" for n in range(1000)]))
    text = ["w0 é0 𐌰999 a w5x 😀"]
    first = fitted.transform(text)
    assert "_positions" not in vars(fitted.words._index)
    assert fitted.feature_names(first.indices).tolist() == ["w0", "é0", "𐌰999", "w0 é0"]
    assert (fitted.transform([*text, *map(str, range(500))])[:1] != first).nnz == 0
    assert "_positions" in vars(fitted.words._index)


@pytest.mark.parametrize("texts", [[], [""], [None, "..."]])
def test_nothing_to_learn_gives_no_columns(texts):
    fitted = learn_vocabulary(tokenize(texts), char_ngrams=(2, 5), weighting="tfidf")
    assert fitted.transform(["a b", ""]).shape == (2, 0)
    assert len(fitted.feature_names()) == 0


def test_keys_too_wide_to_pack():
    keys = np.array([2**62, 5, 2**62, 2**62])
    assert ngrams._once_for_each_row(np.array([0, 0, 0, 9]), keys).tolist() == [5, 2**62, 2**62]


def test_ngrams_can_reach_past_the_ends_of_a_text():
    fitted = learn_vocabulary(tokenize(["a b", "", "b"]), word_ngrams=(1, 3), mark_ends=True)
    rows = fitted.transform(["a b", "", "new b", "b"])
    assert [set(fitted.feature_names(row.indices)) for row in rows] == [
        {"a", "b", "<s> a", "a b", "b </s>", "<s> a b", "a b </s>"},
        set(),
        {"b", "b </s>"},
        {"b", "<s> b", "b </s>", "<s> b </s>"},
    ]

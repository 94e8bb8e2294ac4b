import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcflearn.text._tokens import chunks, sequences, tokenize
from mcflearn.text._tokens.splitting import split_chunks

FAMILY = "👨\u200d👩\u200d👧"
SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


def tokens_of(corpus):
    rows = np.split(corpus.texts.symbols, corpus.texts.bounds[1:])[:-1]
    return [[corpus.words[word] for word in row] for row in rows]


SPLITS = [
    ("Don't, DON’T don´t rock'n'roll.", "don't don't don't rock'n'roll"),
    ("'Why?!' 2 of 10 mp3s :)", "' why ? ! ' 2 of 10 mp3s : )"),
    ("Café Cafe\u0301 STRASSE Straße İyi", "café café strasse strasse iyi"),
    ("ＡＢＣ１ ﬁne！ Brand™", "abc1 fine ! brand tm"),
    ("soft\u00adhyphen no\u00a0break zero\u200bwidth", "softhyphen no break zero width"),
    (f"ok👍🏽👍{FAMILY}🇫🇷🇩🇪{SCOTLAND}", f"ok 👍🏽 👍 {FAMILY} 🇫🇷 🇩🇪 {SCOTLAND}"),
    ("❤\ufe0f❤ #\ufe0f\u20e3 🏳\ufe0f\u200d🌈", "❤ ❤ #\u20e3 🏳\u200d🌈"),
    ("1\ufe0f\u20e32\ufe0f\u20e3go", "1\u20e3 2\u20e3 go"),
    ("यह किताब अच्छी है।", "यह किताब अच्छी है"),
    ("هل الكتـــاب جَيِّد؟", unicodedata.normalize("NFC", "هل الكتاب جَيِّد ?")),
    ("我喜欢iPhone手机。", "我 喜 欢 iphone 手 机"),
    ("このｺｰﾋｰが好き", "こ の コーヒー が 好 き"),
    ("ไม่ดีมาก", "ไม่ ดี มา ก"),
    (unicodedata.normalize("NFD", "좋은 책"), "좋은 책"),
    ("a\0b \ud800 c\udfffd", "a b c d"),
    ("", ""),
    (" \n., ", ""),
]


@pytest.mark.parametrize(("text", "expected"), SPLITS, ids=ascii)
def test_tokens(text, expected):
    assert tokens_of(tokenize([text])) == [expected.split()]


PIECES = [*"aB1_'.!=# \n\0é\u0301\u0338\u20e3\u200d\ufe0f’中カ👍\ud800\u00a0", "abcdefgh"]
TEXTS = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(), max_size=5
)


@settings(deadline=None, derandomize=True, database=None, max_examples=200)
@given(TEXTS)
def test_the_rough_split_and_the_unicode_form_change_nothing(texts):
    expected = [split_chunks([text.replace("\n", " ")])[:-1] for text in texts]
    for form in ("NFC", "NFD"):
        normalized = [unicodedata.normalize(form, text) for text in texts]
        assert tokens_of(tokenize(normalized)) == expected


def test_many_words_of_every_length_across_blocks(monkeypatch):
    monkeypatch.setattr(chunks, "BLOCK_CHARACTERS", 5000)
    monkeypatch.setattr(sequences, "BLOCK_SYMBOLS", 300)
    rng = np.random.default_rng(0)
    texts = [
        [f"{'x' * rng.integers(20)}{rng.integers(300)}" for _ in range(rng.integers(40))]
        for _ in range(500)
    ]
    corpus = tokenize(map(" ".join, texts))
    assert tokens_of(corpus) == texts
    assert len(set(corpus.words)) == len(corpus.words)


def test_take_and_word_counts():
    corpus = tokenize(["a b a", "", "c"])
    assert tokens_of(corpus.take(np.array([2, 0, 1, 2]))) == [["c"], ["a", "b", "a"], [], ["c"]]
    assert tokens_of(corpus.take(np.array([False, True, True]))) == [[], ["c"]]
    assert corpus.word_counts().toarray()[:, corpus.words.index("a")].tolist() == [2, 0, 0]

import numpy as np
import pytest

from mcflearn.text._tokens import contributions, learn_vocabulary, tokenize


def explained(text, **options):
    fitted = learn_vocabulary(tokenize([text]), weighting="tfidf", **options)
    weights = np.random.default_rng(0).normal(size=fitted.n_features)
    parts = dict(contributions(fitted, weights, text))
    assert sum(parts.values()) == pytest.approx((fitted.transform([text]) @ weights)[0], abs=1e-5)
    return set(parts)


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("很好吃，送得快！", {"很好", "好吃", "很好吃", "吃，送", "快！", "好"}),
        ("買iPhone 手機 Not GOOD", {"買iPhone", "iPhone 手機", "not good"}),
        ("このｺｰﾋｰが好き", {"ｺｰﾋｰが", "好き"}),
        ("ไม่ดีมาก", {"ไม่ดี"}),
    ],
)
def test_scripts_without_spaces_are_quoted_as_written(text, phrases):
    assert phrases <= explained(text, word_ngrams=(1, 3), char_ngrams=(2, 3), mark_ends=True)


def test_the_ends_of_a_text_count_towards_its_words():
    assert explained("What now", mark_ends=True) == {"what", "now", "what now"}


def test_names_for_people_have_no_added_spaces():
    fitted = learn_vocabulary(tokenize(["好吃 so good", "アイ ス"]), word_ngrams=(2, 2))
    assert set(fitted.phrases(np.arange(4))) == {"好吃", "吃so", "so good", "アイ ス"}

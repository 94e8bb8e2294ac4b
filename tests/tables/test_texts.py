import numpy as np
import pytest

import mcflearn
from mcflearn import TableClassifier, TableRegressor, TextRegressor
from tests.text.samples import sample

QUICK = {"estimate_error": False, "n_jobs": 1}


def in_another_domain(texts):
    """Every other word is one that no labelled text has."""
    shifted = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшщэ")
    return [
        " ".join(w.translate(shifted) if i % 2 else w for i, w in enumerate(t.split()))
        for t in texts
    ]


def test_unlabelled_texts_carry_a_model_to_new_words_and_keep_it_small(tmp_path):
    (texts, y), others = (
        sample(60, signal=0.6),
        in_another_domain(sample(200, seed=1, signal=0.6)[0]),
    )
    model = TableClassifier(**QUICK).fit({"text": texts}, y, unlabelled={"text": others})
    new, truth = sample(200, seed=2, signal=0.6)
    only_new_words = [" ".join(text.split()[1::2]) for text in in_another_domain(new)]
    assert model.score({"text": only_new_words}, truth) > 0.9
    mcflearn.save(model, tmp_path / "small.mcf")
    assert (tmp_path / "small.mcf").stat().st_size < 300_000


def test_the_denoiser_is_in_proportion_to_the_data(tmp_path):
    texts, y = sample(100, length=40)
    model = TableRegressor(**QUICK).fit({"text": texts}, y * 1.5, unlabelled={"text": texts[:50]})
    mcflearn.save(model, tmp_path / "small.mcf")
    assert (tmp_path / "small.mcf").stat().st_size < 1_000_000


def test_a_number_is_learned_by_the_text_regressor():
    texts, y = sample(80)
    y = y + np.linspace(0, 1, 80)
    table = TableRegressor(**QUICK).fit({"text": texts}, y)
    assert table.best_params_ == TextRegressor(n_jobs=1).fit(texts, y).best_params_


@pytest.mark.parametrize(("n_texts", "signal", "length"), [(40, 0.2, 5), (1000, 0.03, 30)])
def test_the_model_kept_never_loses_to_the_one_without_noise(n_texts, signal, length):
    for seed in range(40):
        texts, y = sample(n_texts, seed=seed, signal=signal, length=length)
        model = TableClassifier(n_jobs=1, roles={"text": "text"}).fit({"text": texts}, y)
        assert model.held_out_.error <= model.held_out_.without_noise
        if not any(row["noise_level"] for row in model.cv_results_["params"]):
            return
    pytest.fail("Noise won with every seed, so nothing was tested.")


def test_one_text_to_a_class_is_enough():
    model = TableClassifier(roles={"text": "text"}).fit({"text": ["so good", "so bad"]}, ["+", "-"])
    assert model.predict(["good", "bad"]).tolist() == ["+", "-"]

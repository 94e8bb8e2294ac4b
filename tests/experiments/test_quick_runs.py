import json
import os
from importlib import import_module

import numpy as np
import pytest
from PIL import Image

from experiments import harness, tuning
from experiments.harness import chosen, where


@pytest.fixture
def run(tmp_path, capsys):
    def quickly(name):
        main = import_module(f"experiments.{name}").main
        arguments = ["--quick", "--out", str(tmp_path), "--cache", str(tmp_path)]
        main(arguments)
        table = (tmp_path / f"{name}-quick.md").read_text(encoding="utf-8")
        assert "|---|" in table
        assert table in capsys.readouterr().out
        with Image.open(tmp_path / f"{name}-quick.png") as figure:
            assert np.asarray(figure).std() > 10
        return json.loads((tmp_path / f"{name}-quick.json").read_text(encoding="utf-8"))

    return quickly


@pytest.mark.usefixtures("datasets")
def test_poisson_noise_helps_on_reviews(run):
    records = run("amazon")
    for loss in tuning.LOSSES:
        clean, _, poisson, _ = where(records, loss=loss)
        assert poisson["error"] < clean["error"] < 25


@pytest.mark.usefixtures("datasets")
def test_topics(run):
    records = run("topics")
    assert len(records) == 2 * 3 * 4
    assert max(record["error"] for record in where(records, data="reuters65")) < 20


@pytest.mark.usefixtures("datasets")
def test_marginalizing_beats_one_copy(run):
    _, marginalized, one_copy, eight_copies = run("explicit_copies")
    assert max(marginalized["error"], eight_copies["error"]) < one_copy["error"]


@pytest.mark.usefixtures("datasets")
def test_training_with_deletion_helps_when_pixels_are_lost(run):
    records = run("mnist_deletion")
    for loss in tuning.LOSSES:
        plain, marginalized = where(records, loss=loss, rate=0.7)
        assert marginalized["error"] < plain["error"] - 5


@pytest.mark.usefixtures("datasets")
def test_domain_shift(run):
    records = run("domain_shift")
    assert len(records) == 2
    assert max(record["denoiser, MCFClassifierCV"] for record in records) < 30


@pytest.mark.skipif(not os.environ.get("MCFLEARN_CIFAR"), reason="MCFLEARN_CIFAR is not set")
def test_cifar(run):
    records = run("cifar")
    assert len(where(records, design=None)) == 9
    assert chosen(records)["error"] < 75


def test_levels_are_chosen_without_test_errors():
    records = [{"cv_error": 2, "error": 1}, {"cv_error": 1, "error": 9}]
    assert chosen(records)["error"] == 9


@pytest.mark.parametrize("start", [4.0**-2, 4.0**7])
def test_the_penalty_is_found_from_either_side(monkeypatch, start):
    monkeypatch.setattr(tuning, "error", lambda model, _: abs(np.log(model.alpha / 64)))
    fold = tuning.Split([[0], [1]], [0, 1], None, None)
    trials = tuning.tune_alpha(tuning.classifier("quadratic", "blankout", 0, start), [fold])
    assert trials[0].model.alpha == 64


def test_redraw_reuses_the_measurements(tmp_path, capsys):
    def command(measure, *flags):
        def draw(_):
            return harness.panels(1, 1)[0]

        harness.run("toy", "", measure, str, draw, ["--out", str(tmp_path), *flags])

    with pytest.raises(SystemExit):
        command(None, "--redraw")
    command(lambda _: [{"error": 1}])
    command(None, "--redraw")
    assert capsys.readouterr().out == "[{'error': 1}]\n" * 2

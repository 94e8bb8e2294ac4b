"""``encoder=`` and ``--encoder``, from fitting to the model file."""

import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mcflearn
from mcflearn import TableClassifier, TableRegressor, TextClassifier, TextRegressor
from mcflearn._io.files.errors import InputError
from mcflearn.cli import main
from mcflearn.text._encoder.fetching import fetch_encoder
from mcflearn.text._encoder.graph import Session
from tests.text.encoder.test_encoder import reading_a_file
from tests.text.encoder.tiny import BAD, GOOD, NEUTRAL, write_encoder

RNG = np.random.default_rng(0)
IS_GOOD = np.arange(120) % 2 == 1
# The last word of each kind is never seen in training.
TEXTS = [
    " ".join(RNG.permutation([RNG.choice((GOOD if good else BAD)[:-1]), *RNG.choice(NEUTRAL, 4)]))
    for good in IS_GOOD
]
LABELS = np.where(IS_GOOD, "good", "bad")
UNSEEN = [f"{word} the film was very" for word in (GOOD[-1], BAD[-1])]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def model(folder):
    return TextClassifier(encoder=folder).fit(TEXTS, LABELS)


@pytest.fixture
def encoded(monkeypatch):
    """The token ids of every text that a graph is given."""
    rows, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda s, ids: rows.extend(map(tuple, ids)) or run(s, ids))
    return rows


def test_the_encoder_classifies_words_that_training_never_saw(model, monkeypatch):
    assert model.predict_proba(UNSEEN)[[0, 1], [1, 0]].min() > 0.9
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    plain = TextClassifier().fit(TEXTS, LABELS)
    assert plain.predict_proba(UNSEEN)[[0, 1], [1, 0]].min() < 0.6
    assert not {"encoder", "encoder_weight"} & set(plain.best_params_)


def test_the_encoder_is_one_item_of_an_explanation(model):
    parts = model.explain(UNSEEN[0])
    assert [name for name, _ in parts if "encoder" in name] == ["(encoder)"]
    assert parts[0].feature == "(encoder)"
    assert sum(amount for _, amount in parts) == pytest.approx(model.decision_function(UNSEEN)[0])
    assert model.explain("") == [("(intercept)", model.intercept_[0])]


def test_best_params_refit_the_model(model):
    again = TextClassifier(**model.best_params_).fit(TEXTS, LABELS)
    assert_allclose(again.predict_proba(UNSEEN), model.predict_proba(UNSEEN), atol=1e-4)


def test_numbers_and_lost_words(folder):
    model = TextRegressor(encoder=folder, test_corruption=("deletion", 0.1))
    assert_allclose(model.fit(TEXTS, 1 + 4.0 * IS_GOOD).predict(UNSEEN), [5, 1], atol=1.2)


def test_tags(folder):
    tags = [
        [label, *["film"] * ("film" in text)] for label, text in zip(LABELS, TEXTS, strict=True)
    ]
    model = TextClassifier(encoder=folder).fit(TEXTS, tags)
    assert list(map(set, model.predict(UNSEEN))) == [{"good", "film"}, {"bad", "film"}]
    assert model.explain(UNSEEN[0], "good")[0].feature == "(encoder)"


def test_the_model_file_carries_the_encoder(tmp_path):
    model = TextClassifier(encoder=tmp_path / "own")
    write_encoder(tmp_path / "own")
    mcflearn.save(model.fit(TEXTS, LABELS), tmp_path / "model.mcf")
    shutil.rmtree(tmp_path / "own")
    for copy in (mcflearn.load(tmp_path / "model.mcf"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(UNSEEN), model.predict_proba(UNSEEN))
        assert str(copy.encoder) == str(tmp_path / "own")
    (tmp_path / "new.txt").write_text("\n".join(UNSEEN))
    code = """
import sys
from mcflearn.cli import main
main(["predict", "model.mcf", "new.txt"])
print({"huggingface_hub", "numba", "sklearn"} & set(sys.modules))
"""
    lines = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert ("good" in lines[-3], "bad" in lines[-2], lines[-1]) == (True, True, "set()")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (
            {"graph": np.frombuffer(reading_a_file("subgraph").SerializeToString(), np.uint8)},
            "other files",
        ),
        ({"graph": np.arange(9, dtype=np.uint8)}, "cannot be used"),
        ({"pooling": ("mean", "max")}, "width"),
        ({"max_tokens": 10**6}, "encoder cannot be right"),
    ],
)
def test_a_model_file_with_a_bad_encoder_is_refused(model, tmp_path, change, reason):
    changed, features = pickle.loads(pickle.dumps(model)), model.predictor_.features
    ngrams, block = features.blocks
    block = replace(block, encoder=replace(block.encoder, **change))
    changed.predictor_ = replace(
        model.predictor_, features=replace(features, blocks=(ngrams, block))
    )
    mcflearn.save(changed, tmp_path / "model.mcf")
    with pytest.raises(ValueError, match=reason):
        mcflearn.load(tmp_path / "model.mcf")


def test_train_encodes_each_text_once(folder, encoded, tmp_path, capsys):
    rows = "".join(f"{label},{text}\n" for label, text in zip(LABELS, TEXTS, strict=True))
    (tmp_path / "train.csv").write_text("label,review\n" + rows)
    command = ["train", str(tmp_path / "train.csv"), "--text", "review", "-o", str(tmp_path / "m")]
    assert main([*command, "--encoder", folder]) == 0
    assert len(encoded) == len(set(TEXTS)) + 1  # and a word, to try the encoder
    assert mcflearn.load(tmp_path / "m").predict(UNSEEN).tolist() == ["good", "bad"]
    capsys.readouterr()
    assert main(["explain", str(tmp_path / "m")]) == 0
    assert capsys.readouterr().out.count("(encoder)") == 2
    assert main([*command, "--quiet", "--encoder", str(tmp_path)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "has no ONNX file" in line


def test_a_small_table_has_the_encoder_beside_its_other_columns(folder, encoded):
    size = np.random.default_rng(0).normal(size=len(TEXTS))
    model = TableRegressor({"review": "text"}, estimate_error=False, encoder=folder)
    model.fit({"review": TEXTS, "size": size}, 4.0 * IS_GOOD + size)
    assert len(encoded) == len(set(TEXTS)) + 1
    assert_allclose(model.predict({"review": UNSEEN, "size": [1, -1]}), [5, -1], atol=1.2)
    parts = dict(model.explain({"review": UNSEEN[0], "size": 1}))
    assert parts["size"] == pytest.approx(1 - size.mean(), abs=0.2)
    assert parts["review: (encoder)"] > 0.8


def test_an_encoder_that_cannot_serve_is_refused(folder):
    with pytest.raises(InputError, match="no column is text"):
        TableClassifier(encoder="never/fetched").fit({"size": np.arange(120.0) % 7}, LABELS)
    with pytest.raises(InputError, match="negative numbers"):
        TextClassifier(encoder=folder, noise="poisson").fit(TEXTS, LABELS)
    with pytest.raises(InputError, match="only for classes"):
        TableRegressor({"t": "text"}, encoder=folder).fit({"t": TEXTS}, IS_GOOD, {"t": UNSEEN})


def test_the_real_encoder_knows_synonyms():
    try:
        encoder = fetch_encoder("Xenova/all-MiniLM-L6-v2")
    except InputError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip(str(error))
    texts = ["my dog barks", "the cat purrs", "a horse gallops", "I ate pizza", "fresh hot bread"]
    vectors = encoder.vectors(texts)
    assert_allclose(np.vstack([encoder.vectors([text]) for text in texts]), vectors, atol=1e-6)
    model = TextClassifier(encoder=encoder.name).fit(texts, ["animal"] * 3 + ["food"] * 2)
    assert model.predict(["kittens", "sandwiches"]).tolist() == ["animal", "food"]

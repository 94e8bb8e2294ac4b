import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest

import mcflearn
from mcflearn._io.models import ModelFileError
from mcflearn._io.models.archive import FORMAT
from tests.io.models.kinds import FIXTURES

GOOD = FIXTURES / "format1"


@pytest.fixture
def edited(tmp_path):
    """Copy a fixture with the value at a dotted path of its JSON replaced."""

    def edit(kind, place=None, value=None, members=None, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(GOOD / f"{kind}.mcf") as source:
            parts = {name: source.read(name) for name in source.namelist()}
        node = document = json.loads(parts["model.json"])
        if place:
            *keys, last = (int(key) if key.isdigit() else key for key in place.split("."))
            for key in keys:
                node = node[key]
            node[last] = value
        parts |= {"model.json": json.dumps(document)} | (members or {})
        with zipfile.ZipFile(path := tmp_path / "edited.mcf", "w", method) as copy:
            for name, data in parts.items():
                copy.writestr(name, data)
        return path

    return edit


def test_the_editor_alone_does_no_harm(edited):
    assert mcflearn.load(edited("classifier", "model.parameters.alpha", 9)).alpha == 9


def test_every_truncation_is_reported(tmp_path):
    whole, path = (GOOD / "classifier.mcf").read_bytes(), tmp_path / "cut.mcf"
    for length in [*range(4, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError, match="truncated or damaged"):
            mcflearn.load(path)


def test_a_changed_weight_is_noticed(tmp_path):
    whole, path = (GOOD / "classifier.mcf").read_bytes(), tmp_path / "changed.mcf"
    weight = mcflearn.load(GOOD / "classifier.mcf").coef_[0, 0]
    path.write_bytes(whole.replace(weight.tobytes(), (weight + 1).tobytes()))
    with pytest.raises(ModelFileError, match="CRC"):
        mcflearn.load(path)


def test_foreign_files_are_named_as_such(tmp_path):
    (tmp_path / "a").write_bytes(pickle.dumps([1]))
    (tmp_path / "b").write_text("label,text\n")
    np.savez(tmp_path / "c.npz", x=[1])
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="is not an mcflearn model"):
            mcflearn.load(path)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("version", FORMAT + 1),
        ("model.parameters.momentum", 0.9),
        ("model.type", "os.system"),
        ("model.type", "StandardScaler"),
        ("model.attributes.link_.fields.temperature", 1),
        ("model.attributes.__class__", 1),
        ("model.attributes.predict", 1),
    ],
)
def test_unknown_names_are_never_looked_up(edited, place, value):
    with pytest.raises(ModelFileError, match="newer mcflearn"):
        mcflearn.load(edited("classifier", place, value))


def test_a_file_cannot_point_a_pipeline_at_a_cache_of_pickles(edited):
    assert mcflearn.load(edited("text_pipeline", "model.parameters.memory", "x")).memory is None


WORDS = "model.attributes.vocabulary_.fields.words.fields"
FEATURES = "model.attributes.predictor_.fields.features.fields"


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("classifier", "model", 3),
        ("classifier", "model.attributes.coef_.dtype", "|O"),
        ("classifier", "model.attributes.coef_.dtype", "<i8"),
        ("classifier", "model.attributes.coef_.shape", [10**6, 10**6]),
        ("classifier", "model.attributes.coef_.shape", [4, 3]),
        ("classifier", "model.attributes.coef_.data", 0),
        ("classifier", "model.attributes.n_features_in_", 10**12),
        ("classifier", "model.attributes.coef_", ["x" * 999, *"abc"]),
        ("classifier", "model.attributes.link_.fields.kind", "sigmoid"),
        ("classifier", "model.attributes.missing_rule_", None),
        ("vectorizer", f"{WORDS}.lines", "a\n" * 99),
        ("vectorizer", f"{WORDS}.ngrams.fields.n_symbols", 2**40),
        ("vectorizer", f"{WORDS}.ngrams.fields.shortest", 1.5),
        ("visual_words", "model.attributes.codebook_.fields.n_words", 10**9),
        ("visual_words", "model.attributes.codebook_", "words"),
        ("denoiser", "model.attributes.stack_.fields.layers", []),
        ("table_svmlight", f"{FEATURES}.blocks.items.0.fields.width", 3),
        ("table_regressor", f"{FEATURES}.steps", ["transform"]),
    ],
)
def test_parts_that_do_not_fit_are_refused(edited, kind, place, value):
    with pytest.raises(ModelFileError, match="damaged"):
        mcflearn.load(edited(kind, place, value))


def test_deep_nesting_and_unbounded_compression_are_refused(edited):
    with pytest.raises(ModelFileError, match="damaged"):
        mcflearn.load(edited("classifier", members={"model.json": "[" * 100_000}))
    with pytest.raises(ModelFileError, match="unknown compression"):
        mcflearn.load(edited("classifier", method=zipfile.ZIP_BZIP2))


@pytest.mark.parametrize(
    "change",
    [
        {"place": "model.attributes.coef_", "value": {"type": "range", "items": [0, 10**9, 1]}},
        {
            "place": "model.parameters.tol",
            "value": {"type": "objects", "shape": [10**9, 0], "items": []},
        },
        {"members": {"data/0": bytes(20_000_000)}},
        {"members": {"model.json": "[" + "[]," * 100_000 + "0]"}},
        {
            "place": "model.attributes.empty_",
            "value": {
                "type": "array",
                "dtype": "<f8",
                "shape": [10**12, 0],
                "order": "C",
                "data": 99,
            },
            "members": {"data/99": b""},
        },
    ],
)
def test_a_large_size_is_refused_before_it_is_allocated(edited, monkeypatch, change):
    path = edited("classifier", **change)
    monkeypatch.setenv("MCFLEARN_MAX_MODEL_BYTES", "1000000")
    mcflearn.load(GOOD / "classifier.mcf")
    tracemalloc.start()
    try:
        with pytest.raises(ModelFileError, match="past the limit of 1,000,000"):
            mcflearn.load(path)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_saving_past_the_limit_says_how_to_load(tmp_path, monkeypatch):
    monkeypatch.setenv("MCFLEARN_MAX_MODEL_BYTES", "100")
    with pytest.warns(UserWarning, match="set MCFLEARN_MAX_MODEL_BYTES") as caught:
        mcflearn.save(mcflearn.MCFRegressor(alpha=4), tmp_path / "m")
    monkeypatch.setenv("MCFLEARN_MAX_MODEL_BYTES", str(caught[0].message).split("=")[1][:-1])
    assert mcflearn.load(tmp_path / "m").alpha == 4

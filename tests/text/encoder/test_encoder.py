"""Loading an encoder, and its vectors."""

import pickle

import huggingface_hub
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper

from mcflearn._io.files.errors import InputError
from mcflearn.text._encoder.fetching import fetch_encoder
from mcflearn.text._encoder.graph import Session
from tests.text.encoder.tiny import WIDTH, graph, token_vectors, write_encoder

TEXTS = ["a good film", "the plot was very poor", "the cast was", "superb", "a dreadful thing"]
POOLING = "1_Pooling/config.json"


def expected(texts, pool=lambda x: x.mean(axis=0)):
    vectors = np.array([pool(token_vectors(text)) for text in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_a_quantised_graph_gives_exact_vectors_whatever_the_batch(tmp_path):
    encoder = fetch_encoder(write_encoder(tmp_path))
    together = encoder.vectors(TEXTS, n_jobs=2)
    assert_allclose(together, expected(TEXTS), atol=1e-6)
    assert_array_equal(np.vstack([encoder.vectors([text]) for text in TEXTS]), together)
    assert_array_equal(pickle.loads(pickle.dumps(encoder)).vectors(TEXTS), together)


@pytest.mark.parametrize(
    "model",
    [
        graph(batch=1),
        graph(
            [
                helper.make_node("DynamicQuantizeLinear", ["tokens"], ["q", "s", "z"]),
                helper.make_node("DequantizeLinear", ["q", "s", "z"], ["last_hidden_state"]),
            ]
        ),
    ],
    ids=["fixed batch", "other rounding"],
)
def test_graphs_that_cannot_take_batches_get_single_texts(tmp_path, model):
    encoder = fetch_encoder(write_encoder(tmp_path, model))
    alone = np.vstack([encoder.vectors([text]) for text in TEXTS])
    assert_array_equal(encoder.vectors(TEXTS), alone)


def test_batches_hold_distinct_texts_of_one_length(tmp_path, monkeypatch):
    encoder, shapes, run = fetch_encoder(write_encoder(tmp_path)), [], Session.run
    monkeypatch.setattr(Session, "run", lambda s, ids: shapes.append(ids.shape) or run(s, ids))
    vectors = encoder.vectors([*TEXTS, "", " \n", *TEXTS], n_jobs=1)
    assert shapes == [(1, 7), (3, 5), (1, 3)]
    assert_array_equal(vectors, np.vstack([vectors[:5], np.zeros((2, WIDTH)), vectors[:5]]))
    assert encoder.vectors([]).shape == (0, WIDTH)
    assert_allclose(encoder.vectors(["a \ud800"]), expected(["a ?"]), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda x: x[0]),
        ({"pooling_mode": "lasttoken"}, lambda x: x[-1]),
        ({"pooling_mode_weightedmean_tokens": True}, lambda x: np.arange(1, len(x) + 1) @ x),
        (
            {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_max_tokens": True},
            lambda x: np.r_[x.max(axis=0), x.sum(axis=0) / len(x) ** 0.5],
        ),
    ],
)
def test_pooling_is_as_declared(tmp_path, settings, pool):
    encoder = fetch_encoder(write_encoder(tmp_path, settings={POOLING: settings}))
    assert_allclose(encoder.vectors(TEXTS), expected(TEXTS, pool), atol=1e-6)


def test_a_graph_may_pool_and_choose_its_inputs(tmp_path):
    pooling = helper.make_node(
        "ReduceMin", ["tokens"], ["sentence_embedding"], axes=[1], keepdims=0
    )
    inputs = "token_type_ids", "input_ids", "position_ids"
    model = graph([pooling], "sentence_embedding", inputs, TensorProto.INT32)
    modules = [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]
    encoder = fetch_encoder(write_encoder(tmp_path, model, {"modules.json": modules}))
    assert_allclose(encoder.vectors(TEXTS), expected(TEXTS, lambda x: x.min(axis=0)), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "read"),
    [
        ({}, "A good film was very bad"),
        ({"sentence_bert_config.json": {"max_seq_length": 4, "do_lower_case": True}}, "a good"),
        ({"config.json": {"max_position_embeddings": 5}}, "A good film"),
        (
            {
                "config_sentence_transformers.json": {
                    "prompts": {"q": "the "},
                    "default_prompt_name": "q",
                }
            },
            "the A good film was very",
        ),
    ],
)
def test_a_long_text_is_read_as_far_as_the_model_declares(tmp_path, settings, read):
    encoder = fetch_encoder(write_encoder(tmp_path, settings=settings))
    found = encoder.vectors(["A good film was very" + " bad" * 100_000])
    assert_allclose(found, expected([read]), atol=1e-6)


def external():
    tensor = numpy_helper.from_array(np.zeros(4, np.uint8), "outside")
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="tokenizer.json")
    return tensor


def reading_a_file(place):
    model, constant = graph(), helper.make_node("Constant", [], ["outside"], value=external())
    if place == "initializer":
        model.graph.initializer.append(external())
    elif place == "sparse":
        model.graph.sparse_initializer.add(values=external())
    elif place == "subgraph":
        branch = helper.make_graph([constant], "branch", [], [])
        model.graph.node.append(helper.make_node("If", ["c"], ["y"], then_branch=branch))
    elif place == "function":
        model.functions.append(helper.make_function("own", "f", [], ["outside"], [constant], []))
    else:
        compiled = helper.make_node("EPContext", [], ["y"], domain="com.microsoft")
        model.graph.node.append(constant if place == "constant" else compiled)
    return model


@pytest.mark.parametrize(
    "place", ["initializer", "sparse", "constant", "subgraph", "function", "operator"]
)
def test_a_graph_cannot_refer_to_other_files(place):
    with pytest.raises(ValueError, match="refers to other files"):
        Session(reading_a_file(place).SerializeToString())


@pytest.mark.parametrize(
    ("model", "settings", "reason"),
    [
        (reading_a_file("initializer"), {}, "refers to other files"),
        (graph(inputs=("input_ids", "pixel_values")), {}, "takes 'pixel_values'"),
        (graph(output="logits"), {}, "logits"),
        (graph([helper.make_node("Log", ["tokens"], ["y"])], "y"), {}, "finite numbers"),
        (None, {"modules.json": [{"type": "models.Dense", "path": "2"}]}, "declares: Dense"),
        (None, {POOLING: {"pooling_mode": "median"}}, "pooling 'median'"),
        (None, {"tokenizer.json": {"model": 3}}, "cannot be used"),
    ],
)
def test_an_unusable_encoder_gets_one_line(tmp_path, capfd, model, settings, reason):
    with pytest.raises(InputError, match=rf"^The encoder .*{reason}.*\.$"):
        fetch_encoder(write_encoder(tmp_path, model, settings))
    assert capfd.readouterr() == ("", "")


def test_missing_and_damaged_files_get_one_line(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        fetch_encoder(tmp_path / "absent")
    with pytest.raises(InputError, match="has no ONNX file"):
        fetch_encoder(tmp_path)
    (tmp_path / "model.onnx").write_text("version https://git-lfs")
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        fetch_encoder(tmp_path)
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(InputError, match="cannot be used: Error parsing"):
        fetch_encoder(tmp_path)


def test_a_hub_out_of_reach_gets_one_line(monkeypatch):
    def fail(*arguments, **options):
        raise ConnectionError("No route.\nRequest ID: 1")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", fail)
    with pytest.raises(InputError, match=r"^The encoder 'a/b' cannot be fetched: No route\.$"):
        fetch_encoder("a/b")

"""A tiny encoder in the hub's layout. It knows synonyms, which no n-gram model can."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# So many that most are seen once, and held-out texts show what the encoder is worth.
RARE = list(map("".join, np.random.default_rng(0).choice(list("bcdfghjklmnpqrstvwxz"), (200, 6))))
GOOD = [*RARE[:100], "good", "great", "superb", "lovely"]
BAD = [*RARE[100:], "bad", "awful", "dreadful", "poor"]
NEUTRAL = ["a", "the", "film", "plot", "cast", "was", "very"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *GOOD, *BAD, *NEUTRAL]
WIDTH = 6
TABLE = np.random.default_rng(0).normal(0, 0.2, (len(WORDS), WIDTH)).astype(np.float32)
TABLE[:, 0] += [3 * ((word in GOOD) - (word in BAD)) for word in WORDS]
TABLE[:, 1] += 1
PROJECTION = (
    100 * np.eye(WIDTH) + np.random.default_rng(1).integers(9, size=(WIDTH, WIDTH))
).astype(np.int8)
TOKENIZER = {
    "version": "1.0",
    "truncation": {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0},
    "padding": {
        "strategy": {"Fixed": 8},
        "direction": "Right",
        "pad_to_multiple_of": None,
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "[PAD]",
    },
    "added_tokens": [],
    "normalizer": None,
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
    "decoder": None,
    "model": {
        "type": "WordLevel",
        "vocab": dict(map(reversed, enumerate(WORDS))),
        "unk_token": "[UNK]",
    },
}


def token_vectors(text):
    """What the graph gives for each token, but for a factor."""
    ids = [WORDS.index(word if word in WORDS else "[UNK]") for word in text.split()]
    return TABLE[[2, *ids, 3]] @ (PROJECTION - 1.0)


def graph(
    nodes=(),
    output="last_hidden_state",
    inputs=("input_ids", "attention_mask"),
    kind=TensorProto.INT64,
    batch="batch",
):
    """A table of words, then a dynamically quantised product. ``nodes`` may go on from "tokens"."""
    make = helper.make_node
    steps = [
        make("Gather", ["table", "input_ids"], ["x"]),
        make("DynamicQuantizeLinear", ["x"], ["rounded", "scale", "zero"]),
        make("MatMulInteger", ["rounded", "projection", "zero", "one"], ["product"]),
        make("Cast", ["product"], ["unscaled"], to=TensorProto.FLOAT),
        make("Mul", ["unscaled", "scale"], ["tokens"]),
        *(nodes or [make("Identity", ["tokens"], [output])]),
    ]
    arrays = {"table": TABLE, "projection": PROJECTION, "one": np.array(1, np.int8)}
    body = helper.make_graph(
        steps,
        "tiny",
        [helper.make_tensor_value_info(name, kind, [batch, "tokens"]) for name in inputs],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_encoder(folder, model=None, settings=()):
    (folder / "onnx").mkdir(parents=True)
    (folder / "onnx" / "model.onnx").write_bytes((model or graph()).SerializeToString())
    for name, value in {"tokenizer.json": TOKENIZER, **dict(settings)}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(value))
    return str(folder)

"""From a hub's name or a folder to a `SentenceEncoder`. Nothing else in the package downloads."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mcflearn._io.files.errors import InputError
from mcflearn._utils.extras import import_extra
from mcflearn.text._encoder.graph import with_float_arithmetic
from mcflearn.text._encoder.model import MOST_TOKENS, POOLINGS, SentenceEncoder, refusing

EncoderName: TypeAlias = str | os.PathLike[str]

# In order of preference. The 8-bit file is a quarter of the size, and a model file carries it.
GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
SETTINGS = ["*config*.json", "modules.json", "tokenizer.json"]
# The flags of sentence-transformers, in the order in which it joins their vectors.
POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
EXAMPLE = "Xenova/all-MiniLM-L6-v2"


@contextmanager
def open_encoder(
    name: EncoderName | None, remember: bool = True
) -> Iterator[SentenceEncoder | None]:
    """Fetch an encoder for one fit, which with ``remember`` encodes no text twice."""
    encoder = None if name is None else fetch_encoder(name)
    with encoder.remembering() if encoder is not None and remember else nullcontext():
        yield encoder


def fetch_encoder(name: EncoderName) -> SentenceEncoder:
    """Read an encoder from a folder if there is one of that name, or else from the hub."""
    if not isinstance(name, str | os.PathLike) or not (name := os.fspath(name)):
        raise InputError(f"encoder must name a model or a folder, not {name!r}.")
    for module in ("onnx", "onnxruntime", "tokenizers"):  # before a download is wasted
        import_extra(module, "encoder")
    with refusing(f"The encoder {name!r} cannot be fetched"):
        folder = Path(name).expanduser()
        if not folder.is_dir():
            folder = _download(name)
    with refusing(f"The encoder {name!r} cannot be used"):
        return _read(name, folder)


def _download(name: str) -> Path:
    """Fetch the settings and one graph, or find them in the hub's cache if it is out of reach."""
    hub = import_extra("huggingface_hub", "encoder")
    utils = import_extra("huggingface_hub.utils", "encoder")
    at_terminal = sys.stderr is not None and sys.stderr.isatty()
    with nullcontext() if at_terminal else utils.disable_progress_bars():
        for graph in GRAPHS:
            try:
                folder = Path(hub.snapshot_download(name, allow_patterns=[*SETTINGS, graph]))
            except (utils.HFValidationError, utils.RepositoryNotFoundError) as error:
                message = "there is no such folder, and the hub has no such model open to you"
                raise ValueError(message) from error
            if (folder / graph).is_file():
                break
    return folder


def _read(name: str, folder: Path) -> SentenceEncoder:
    graphs = [folder / graph for graph in GRAPHS if (folder / graph).is_file()]
    if not graphs:
        raise ValueError(
            f"it has no ONNX file (model.onnx or onnx/model.onnx). Name one that has, such as "
            f"{EXAMPLE}"
        )
    if not (folder / "tokenizer.json").is_file():
        raise ValueError("it has no tokenizer.json")
    modules = {
        module["type"].rpartition(".")[2]: module["path"]
        for module in _settings(folder / "modules.json")
    }
    pooling = _settings(folder / modules.get("Pooling", "1_Pooling") / "config.json")
    prompts = _settings(folder / "config_sentence_transformers.json")
    prompt = prompts.get("prompts", {}).get(prompts.get("default_prompt_name"), "")
    encoder = SentenceEncoder(
        name=name,
        graph=np.frombuffer(with_float_arithmetic(graphs[0].read_bytes()), dtype=np.uint8),
        tokenizer=(folder / "tokenizer.json").read_text(encoding="utf-8"),
        max_tokens=_max_tokens(folder),
        pooling=_pooling_modes(pooling),
        prompt=prompt,
        lower_case=bool(_settings(folder / "sentence_bert_config.json").get("do_lower_case")),
        width=0,
    )
    lacking = sorted(set(modules) - {"Transformer", "Pooling", "Normalize"})
    if prompt and not pooling.get("include_prompt", True):
        lacking.append("pooling without the prompt")
    if lacking and not encoder.graph_pools:
        raise ValueError(f"its ONNX file leaves out a step that it declares: {lacking[0]}")
    return replace(encoder, width=encoder.measured_width())


def _settings(path: Path) -> Any:
    """Return the JSON in a file, or no settings if there is no such file."""
    return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}


def _pooling_modes(settings: dict[str, Any]) -> tuple[str, ...]:
    """The mean, unless the model declares otherwise, as in sentence-transformers."""
    flagged = [mode for flag, mode in POOLING_FLAGS.items() if settings.get(flag)]
    modes = settings.get("pooling_mode") or flagged or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    if unknown := [mode for mode in modes if mode not in POOLINGS]:
        raise ValueError(f"its pooling {unknown[0]!r} is none of {', '.join(POOLINGS)}")
    return tuple(modes)


def _max_tokens(folder: Path) -> int:
    """The length that the model declares for sentences, within what it can take at all."""
    truncation = _settings(folder / "tokenizer.json").get("truncation") or {}
    sentences = _settings(folder / "sentence_bert_config.json")
    limits = [
        sentences.get("max_seq_length") or truncation.get("max_length"),
        _settings(folder / "tokenizer_config.json").get("model_max_length"),
        _settings(folder / "config.json").get("max_position_embeddings"),
        MOST_TOKENS,
    ]
    return int(min(limit for limit in limits if limit and limit > 0))

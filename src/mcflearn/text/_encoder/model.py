"""A pretrained sentence encoder, with all that it needs to turn texts into vectors."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mcflearn._core.linalg.workers import Workers
from mcflearn._io.files.errors import InputError
from mcflearn._types import Array
from mcflearn._utils.extras import import_extra
from mcflearn._utils.progress import progress_bar
from mcflearn._utils.schema import Part, Schema, integer, one_of, require, tuple_of
from mcflearn.text._encoder.graph import POOLED_OUTPUT, Session

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

# Attention takes time and memory in proportion to the square of the tokens. This is BERT's limit.
MOST_TOKENS = 512
# Texts are first cut to this many characters for each token, so that a huge one costs no more.
CHARACTERS_PER_TOKEN = 64
# With MiniLM, batches of about this many tokens were fastest: 1.6 times as fast as single texts.
BATCH_TOKENS = 512
# Texts tokenised and sorted by length at a time.
SORTED_TEXTS = 8192

# From (texts, tokens, width) to (texts, width). No text is padded, so there is no mask.
POOLINGS: dict[str, Callable[[Array], Array]] = {
    "cls": lambda x: x[:, 0],
    "max": lambda x: x.max(axis=1),
    "mean": lambda x: x.mean(axis=1),
    "mean_sqrt_len_tokens": lambda x: x.sum(axis=1) / np.sqrt(x.shape[1]),
    "weightedmean": lambda x: np.average(x, axis=1, weights=np.arange(x.shape[1]) + 1),
    "lasttoken": lambda x: x[:, -1],
}


@dataclass(frozen=True, eq=False, repr=False)
class SentenceEncoder(Part):
    """Maps a text to a vector of unit length, and a blank text to zeros.

    Attributes
    ----------
    name : str
        Where it came from, for messages. It is never fetched again.
    graph : ndarray of uint8
        An ONNX file.
    tokenizer : str
        The text of a ``tokenizer.json``.
    max_tokens : int
        The tokens past this many are not read.
    pooling : tuple of str
        Keys of ``POOLINGS``, whose vectors are joined. Unused if the graph pools.
    prompt : str
        Goes before every text.
    lower_case : bool
    width : int
        The length of a vector.
    """

    name: str
    graph: Array
    tokenizer: str
    max_tokens: int
    pooling: tuple[str, ...]
    prompt: str
    lower_case: bool
    width: int

    schema = Schema(
        name=str,
        graph=lambda value: isinstance(value, np.ndarray) and value.dtype == np.uint8,
        tokenizer=str,
        max_tokens=integer,
        pooling=tuple_of(one_of(*POOLINGS)),
        prompt=str,
        lower_case=bool,
        width=integer,
    )

    def check(self) -> None:
        require(0 < self.max_tokens <= MOST_TOKENS and self.pooling, "encoder")
        with refusing("its encoder cannot be used"):
            require(self.width == self.measured_width(), "width")

    def __repr__(self) -> str:
        return (
            f"<SentenceEncoder {self.name!r}: {self.width} numbers from {self.max_tokens} tokens>"
        )

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.schema.fields}

    @property
    def graph_pools(self) -> bool:
        return self._session.output == POOLED_OUTPUT

    def measured_width(self) -> int:
        """Encode a word, which also shows that the graph and the tokenizer work together."""
        return self._run(np.array(self._token_ids(["a"]))).shape[1]

    def vectors(
        self, texts: Sequence[str], n_jobs: int | None = None, verbose: bool | None = None
    ) -> Array:
        """Return float32 vectors of shape (n_texts, width). A repeated text is encoded once."""
        heads = [text.strip()[: self.max_tokens * CHARACTERS_PER_TOKEN] for text in texts]
        memory = vars(self).get("_memory", {})
        if new := [head for head in dict.fromkeys(heads) if head not in memory]:
            memory.update(zip(new, self._encode(new, n_jobs, verbose), strict=True))
        return np.array([memory[head] for head in heads], np.float32).reshape(-1, self.width)

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Keep every vector until the end, for work that comes back to the same texts."""
        vars(self)["_memory"] = {}
        try:
            yield
        finally:
            del vars(self)["_memory"]

    def _encode(self, distinct: list[str], n_jobs: int | None, verbose: bool | None) -> Array:
        vectors = np.zeros((len(distinct), self.width), dtype=np.float32)
        with (
            refusing(f"The encoder {self.name!r} failed"),
            Workers(n_jobs) as workers,
            progress_bar("Encoding", len(distinct), verbose) as advance,
        ):
            for batches in self._rounds(distinct, 4 * workers.count):
                results = workers.map(self._run, [ids for _, ids in batches])
                for (members, _), result in zip(batches, results, strict=True):
                    vectors[members] = result
                    advance(len(members))
        return vectors

    def _rounds(self, texts: list[str], size: int) -> Iterator[list[tuple[list[int], Array]]]:
        """Yield ``size`` batches at a time: some texts' positions, and their token ids.

        A batch's texts have the same number of tokens, so no padding can reach a vector.
        """
        for start in range(0, len(texts), SORTED_TEXTS):
            ids = dict(enumerate(self._token_ids(texts[start : start + SORTED_TEXTS]), start))
            by_length = defaultdict(list)
            for row, tokens in ids.items():
                if texts[row] and tokens:
                    by_length[len(tokens)].append(row)
            batches = []
            for length, rows in sorted(by_length.items(), reverse=True):
                step = max(1, BATCH_TOKENS // length) if self._session.takes_batches else 1
                parts = (rows[first : first + step] for first in range(0, len(rows), step))
                batches += [(part, np.array([ids[row] for row in part])) for part in parts]
            for first in range(0, len(batches), size):
                yield batches[first : first + size]

    def _token_ids(self, texts: list[str]) -> list[list[int]]:
        # The tokenizer refuses lone surrogates, which Python's strings allow.
        texts = [(self.prompt + text).encode(errors="replace").decode() for text in texts]
        if self.lower_case:
            texts = [text.lower() for text in texts]
        # encode_batch would start a thread for every core, for a hundredth of the work.
        return [self._tokenizer.encode(text).ids for text in texts]

    def _run(self, ids: Array) -> Array:
        x = self._session.run(ids).astype(np.float32, copy=False)
        if x.ndim == 3:
            x = np.hstack([POOLINGS[mode](x) for mode in self.pooling])
        if x.ndim != 2 or not np.isfinite(x).all():
            raise ValueError("its graph does not give a vector of finite numbers for each text")
        return x / np.linalg.norm(x, axis=1, keepdims=True).clip(np.finfo(np.float32).tiny)

    @cached_property
    def _session(self) -> Session:
        return Session(self.graph.tobytes())

    @cached_property
    def _tokenizer(self) -> "CompiledTokenizer":
        tokenizers = import_extra("tokenizers", "encoder")
        tokenizer = tokenizers.Tokenizer.from_str(self.tokenizer)
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(self.max_tokens)
        return tokenizer.compile()


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Turn a failure into one line. The libraries' exceptions share no base but `Exception`."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"{what}: {reason}.") from error

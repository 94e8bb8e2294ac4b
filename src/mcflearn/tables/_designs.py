"""The ways of turning a table into a matrix that are worth comparing. None of them sees a label."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mcflearn._io.files import InputError, Table, concatenate
from mcflearn._io.files.errors import shown
from mcflearn._types import Matrix
from mcflearn.image._block import ImageBlock
from mcflearn.image._visual_words import VisualWords
from mcflearn.linear_model._blocks import Block, CellBlock
from mcflearn.linear_model._denoiser import MarginalizedDenoiser
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._steps import Rescale, Step, TfIdf
from mcflearn.tables._blocks.categories import CategoryBlock
from mcflearn.tables._blocks.matrix import MatrixBlock
from mcflearn.tables._blocks.numbers import NumberBlock
from mcflearn.tables._columns import Roles
from mcflearn.tables._examples import FEATURE_ROLES
from mcflearn.tables._settings import Settings
from mcflearn.text._block import TextBlock, texts_of
from mcflearn.text._tokens import inverse_document_frequency, learn_vocabulary, tokenize

# What a standardised number weighs beside a text, whose rows have unit length.
COLUMN_SCALE = 0.25
# Character n-grams help short texts, and only cost time on long ones.
LONGEST_FOR_CHARACTERS = 150
FEWEST_FOR_MIN_DF = 200
DENOISED_NGRAMS = 20_000
WORDS_PER_IMAGE, FEWEST_WORDS, MOST_WORDS = 0.5, 64, 2048


@dataclass(frozen=True, eq=False)
class Design:
    features: FeatureMap
    parts: list[Matrix]  # each block's matrix, for the labelled rows and then the others
    loss: str = "logistic"

    def then(self, step: Step, loss: str) -> "Design":
        features = replace(self.features, steps=(*self.features.steps, step))
        return Design(features, self.parts, loss)

    def of_cells(self) -> "Design":
        """The numbers and categories alone, which come first, without the steps."""
        blocks = tuple(block for block in self.features.blocks if isinstance(block, CellBlock))
        return Design(FeatureMap(blocks, order=self.features.order), self.parts[: len(blocks)])

    def matrix(self, rows: Any = slice(None)) -> Matrix:
        return self.features.join([part[rows] for part in self.parts])


def designs(
    table: Table, roles: Roles, settings: Settings, extra: Table | None, fenced: bool = False
) -> list[Design]:
    """The likeliest winner comes first. ``extra`` holds unlabelled rows of the target domain.

    All designs have the same blocks, unless ``fenced`` adds some that read outliers as empty.
    """
    if extra is not None:
        for name in roles.of(*FEATURE_ROLES):
            extra.cells(name)
        table = concatenate([table, extra])
    others = [
        *_matrix(table),
        *(_images(table, name, settings) for name in roles.of("image")),
        *(text_features(table, name, denoised=extra is not None) for name in roles.of("text")),
    ]
    found, order = [], tuple(roles.of(*FEATURE_ROLES, "constant", "empty"))
    for columns in _columns(table, roles, settings, fenced):
        if not (made := [(block, part) for block, part in (*columns, *others) if block.n_features]):
            raise InputError(f"{table.name} has no feature to learn from: its rows share no value.")
        features = FeatureMap(tuple(block for block, _ in made), order=order)
        plain = Design(features, [part for _, part in made])
        found += _weighted(plain, settings)
    return found if extra is None else [_denoised(found[0], settings)]


def _weighted(plain: Design, settings: Settings) -> list[Design]:
    blocks, first = plain.features.blocks, plain.parts[0]
    if all(isinstance(block, CellBlock) for block in blocks):
        return [plain]
    if all(isinstance(block, TextBlock) for block in blocks):
        return [replace(plain, loss="squared_hinge")]
    if len(blocks) > 1:
        return [plain.then(_beside_text(plain), "squared_hinge")]
    if settings.counts_matter:
        return [plain]
    values = first.data[~np.isnan(first.data)]
    if (values >= 0).all() and not (values % 1).any() and first.nnz < np.prod(first.shape) / 2:
        return [plain.then(TfIdf(inverse_document_frequency(first)), "squared_hinge"), plain]
    largest = np.zeros(first.shape[1])
    np.fmax.at(largest, first.indices, np.abs(first.data))
    return [plain.then(Rescale(1 / np.where(largest > 1e-300, largest, 1)), "logistic"), plain]


def _beside_text(design: Design) -> Rescale:
    factors = []
    for block, part in zip(design.features.blocks, design.parts, strict=True):
        factor = COLUMN_SCALE if isinstance(block, CellBlock) else 1.0
        if isinstance(block, ImageBlock) and part.nnz:
            factor = float(np.sqrt(part.shape[0]) / np.linalg.norm(part.data))
        factors.append(np.full(block.n_features, factor))
    return Rescale(np.concatenate(factors))


def _denoised(design: Design, settings: Settings) -> Design:
    X = design.matrix()
    noise: Any = {} if sparse.issparse(X) else {"noise": "centered_blankout", "noise_level": 0.5}
    denoiser = MarginalizedDenoiser(**noise, n_jobs=settings.n_jobs, verbose=settings.verbose)
    return design.then(denoiser.fit(X).stack_, design.loss)


def _columns(
    table: Table, roles: Roles, settings: Settings, fenced: bool
) -> list[list[tuple[Block, Matrix]]]:
    """Without outliers if there are any, and then as they stand, since a long tail may be real."""
    if settings.missing_as == "zero":  # a lost code would pass for the code 0
        plain = {name: "number" if role == "code" else role for name, role in roles.columns.items()}
        roles = replace(roles, columns=plain)
    numbers = [NumberBlock.fit(table, roles, fenced)]
    if numbers[0].empties_outliers:
        numbers.append(NumberBlock.fit(table, roles))
    numbers = [_for_noise(block, table, settings) for block in numbers]
    categories = CategoryBlock.fit(table, roles)
    indicators = categories, categories.encode(table).matrix
    return [[(block, block.encode(table).matrix), indicators] for block in numbers]


def _for_noise(block: NumberBlock, table: Table, settings: Settings) -> NumberBlock:
    scalars = []
    for scalar in block.numbers:
        if settings.zero_matters and (scalar.role != "date" or settings.counts_matter):
            size = 1.0 if settings.counts_matter else float(np.hypot(scalar.mean, scalar.scale))
            scalar = replace(scalar, mean=0.0, scale=size)
        if settings.counts_matter and (scalar.format.read(table, scalar.name).values < 0).any():
            raise InputError(
                f"Column {shown(scalar.name)} has negative values, but {settings.noise} noise is "
                "for counts. Use another noise, or leave the column out."
            )
        scalars.append(scalar)
    return NumberBlock(tuple(scalars))


def _matrix(table: Table) -> list[tuple[Block, Matrix]]:
    if table.matrix is None or not table.matrix.nnz:
        return []
    block = MatrixBlock(int(table.matrix.shape[1]), np.unique(table.matrix.indices))
    return [(block, block.encode(table).matrix)]


def text_features(table: Table, name: str, denoised: bool = False) -> tuple[Block, Matrix]:
    corpus = tokenize(texts_of(table, (name,)))
    short = corpus.texts.lengths.mean() <= LONGEST_FOR_CHARACTERS
    vocabulary = learn_vocabulary(
        corpus,
        char_ngrams=(2, 5) if short and not denoised else None,
        min_df=2 if len(corpus) >= FEWEST_FOR_MIN_DF else 1,
        max_features=DENOISED_NGRAMS if denoised else None,
        weighting="tfidf",
    )
    return TextBlock((name,), vocabulary), vocabulary.weigh(vocabulary.count(corpus), copy=False)


def _images(table: Table, name: str, settings: Settings) -> tuple[Block, Matrix]:
    paths = [path.strip() for path in table.strings(name) if path.strip()]
    words = VisualWords(
        int(np.clip(WORDS_PER_IMAGE * len(paths), FEWEST_WORDS, MOST_WORDS)),
        random_state=settings.random_state,
        n_jobs=settings.n_jobs,
        progress=settings.verbose,
    )
    block = ImageBlock((name,), words.fit(paths).codebook_)
    return block, block.encode(table, settings.n_jobs).matrix

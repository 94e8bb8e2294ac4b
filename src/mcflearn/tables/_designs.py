"""The ways of turning a table into a matrix that are worth comparing. None of them sees a label."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy import sparse

from mcflearn._io.files import InputError, Table, concatenate
from mcflearn._io.files.errors import shown
from mcflearn._types import Array, Matrix
from mcflearn.image._block import ImageBlock
from mcflearn.linear_model._blocks import Block, CellBlock
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._steps import Rescale, Step, TfIdf
from mcflearn.tables._blocks.categories import CategoryBlock
from mcflearn.tables._blocks.matrix import MatrixBlock
from mcflearn.tables._blocks.numbers import NumberBlock
from mcflearn.tables._columns.roles import Roles
from mcflearn.tables._examples import FEATURE_ROLES, Examples
from mcflearn.tables._settings import Settings
from mcflearn.tables._terms.variables import VariableBlock
from mcflearn.text._block import TextBlock, texts_of
from mcflearn.text._features import TrainingNgrams
from mcflearn.text._tokens import inverse_document_frequency, learn_vocabulary, tokenize

# What a standardised number weighs beside a text, whose rows have unit length.
COLUMN_SCALE = 0.25
# The denoiser reconstructs the square root of the stored values' number of features, from four
# times as many. Its weights then number five times the values. Between kinds of product review,
# larger ones did no better.
FEWEST_DENOISED, MOST_DENOISED, INPUTS_FOR_EACH_DENOISED = 100, 1000, 4
DENOISED_NGRAMS = 20_000
WORDS_PER_IMAGE, FEWEST_WORDS, MOST_WORDS = 0.5, 64, 2048

# Fewer rows cannot show a curve. With more classes, each would need too many weights for one.
FEWEST_ROWS_FOR_CURVES, MOST_CLASSES_FOR_CURVES = 40, 100


@dataclass(frozen=True, eq=False)
class Design:
    features: FeatureMap
    parts: list[Matrix]  # each block's matrix, for the labelled rows and then the others
    loss: str = "logistic"
    # What curves and pairs can be made of, with its matrix. None where they are not to be tried.
    variables: tuple[VariableBlock, Array] | None = None

    @property
    def has_others(self) -> bool:
        """Whether texts, images or a matrix follow the numbers and categories."""
        return self._n_cells < len(self.parts)

    def then(self, step: Step, loss: str) -> "Design":
        features = replace(self.features, steps=(*self.features.steps, step))
        return replace(self, features=features, loss=loss)

    def take(self, rows: Array | slice) -> "Design":
        variables = self.variables and (self.variables[0], self.variables[1][rows])
        return replace(self, parts=[part[rows] for part in self.parts], variables=variables)

    def of_cells(self) -> "Design":
        """The numbers and categories alone, without the steps."""
        features = FeatureMap(self.features.blocks[: self._n_cells], order=self.features.order)
        return Design(features, self.parts[: self._n_cells], variables=self.variables)

    def of_variables(self) -> "Design":
        """The variables in place of the numbers and categories."""
        assert self.variables is not None
        block, values = self.variables
        return Design(self.features_with(block), [values, *self.parts[self._n_cells :]], self.loss)

    def features_with(self, block: Block) -> FeatureMap:
        """The features, with this block in place of the numbers and categories, and unscaled."""
        start, ones = self.of_cells().features.n_inputs, np.ones(block.n_features)
        scales = cast("tuple[Rescale, ...]", self.features.steps)
        steps = tuple(Rescale(np.r_[ones, step.factors[start:]]) for step in scales)
        blocks = block, *self.features.blocks[self._n_cells :]
        return replace(self.features, blocks=blocks, steps=steps)

    @property
    def _n_cells(self) -> int:
        return sum(isinstance(block, CellBlock) for block in self.features.blocks)

    def matrix(self, rows: slice = slice(None)) -> Matrix:
        return self.features.join([part[rows] for part in self.parts])


def designs(examples: Examples, settings: Settings, extra: Table | None) -> list[Design]:
    """The likeliest winner comes first. ``extra`` holds unlabelled rows of the target domain.

    All designs have the same blocks, except that the first may read outliers as empty.
    """
    table, roles = examples.table, examples.roles
    if extra is not None:
        for name in roles.of(*FEATURE_ROLES):
            extra.cells(name)
        table = concatenate([table, extra])
    n_outputs = examples.n_labels
    others = [
        *_matrix(table),
        *(_images(table, name, settings) for name in roles.of("image")),
        *(text_features(table, name, n_outputs, extra is not None) for name in roles.of("text")),
    ]
    found, order = [], tuple(roles.of(*FEATURE_ROLES, "constant", "empty"))
    for columns in _columns(table, roles, settings):
        if not (made := [(block, part) for block, part in (*columns, *others) if block.n_features]):
            raise InputError(f"{table.name} has no feature to learn from: its rows share no value.")
        features = FeatureMap(tuple(block for block, _ in made), order=order)
        plain = Design(features, [part for _, part in made])
        if extra is None and _suits_curves(examples, settings) and plain.of_cells().parts:
            numbers, categories = cast(
                "tuple[NumberBlock, CategoryBlock]", [block for block, _ in columns]
            )
            marks_gaps = not settings.missing_share
            inputs = VariableBlock.fit(table, numbers.numbers, categories.categories, marks_gaps)
            plain = replace(plain, variables=(inputs, inputs.encode(table).matrix))
        found += _weighted(plain, settings, bool(roles.counts))
    return found if extra is None else [_denoised(found[0], settings).take(slice(len(examples.y)))]


def _suits_curves(examples: Examples, settings: Settings) -> bool:
    """A noise that the user names acts on the values as they stand, so those stay straight."""
    is_few = examples.n_labels <= MOST_CLASSES_FOR_CURVES
    is_free = settings.noise in ("auto", "centered_blankout") and not settings.zero_matters
    is_mixed = examples.table.matrix is None and not examples.roles.counts
    return is_few and is_free and is_mixed and len(examples.y) >= FEWEST_ROWS_FOR_CURVES


def _weighted(plain: Design, settings: Settings, has_counts: bool) -> list[Design]:
    blocks, first = plain.features.blocks, plain.parts[0]
    if all(isinstance(block, CellBlock) for block in blocks):
        if not has_counts or settings.zero_matters:
            return [plain]
        return _as_counts(plain, sparse.csr_matrix(plain.matrix()))
    if all(isinstance(block, TextBlock) for block in blocks):
        return [replace(plain, loss="squared_hinge")]
    if len(blocks) > 1:
        return [plain.then(_beside_text(plain), "squared_hinge")]
    if settings.counts_matter:
        return [plain]
    values = first.data[~np.isnan(first.data)]
    if (values >= 0).all() and not (values % 1).any() and first.nnz < np.prod(first.shape) / 2:
        return _as_counts(plain, first)
    largest = np.zeros(first.shape[1])
    np.fmax.at(largest, first.indices, np.abs(first.data))
    return [plain.then(Rescale(1 / np.where(largest > 1e-300, largest, 1)), "logistic"), plain]


def _as_counts(plain: Design, counts: Matrix) -> list[Design]:
    return [plain.then(TfIdf(inverse_document_frequency(counts)), "squared_hinge"), plain]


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
    n_denoised = int(np.clip(np.sqrt(X.size), FEWEST_DENOISED, MOST_DENOISED))
    if sparse.issparse(X):
        # The denoiser gives no weights to a column that is empty.
        frequency = np.bincount(X.indices, minlength=X.shape[1])
        inputs = np.argsort(-frequency, kind="stable")[: INPUTS_FOR_EACH_DENOISED * n_denoised]
        X = X.copy()
        X.data[~np.isin(X.indices, inputs)] = 0
        X.eliminate_zeros()
    from mcflearn.linear_model._denoiser import MarginalizedDenoiser  # which loads scikit-learn

    denoiser = MarginalizedDenoiser(
        **noise,
        n_components=min(n_denoised, X.shape[1]),
        n_jobs=settings.n_jobs,
        verbose=settings.verbose,
    )
    return design.then(denoiser.fit(X).stack_, design.loss)


def _columns(table: Table, roles: Roles, settings: Settings) -> list[list[tuple[Block, Matrix]]]:
    """Without outliers if there are any, and then as they stand, since a long tail may be real."""
    if settings.missing_as == "zero":  # a lost code would pass for the code 0
        plain = {name: "number" if role == "code" else role for name, role in roles.columns.items()}
        roles = replace(roles, columns=plain)
    numbers = [NumberBlock.fit(table, roles, drop_outliers=True)]
    if numbers[0].empties_outliers:
        numbers.append(NumberBlock.fit(table, roles))
    numbers = [_for_noise(block, table, settings, roles.counts) for block in numbers]
    categories = CategoryBlock.fit(table, roles)
    indicators = categories, categories.encode(table).matrix
    return [[(block, block.encode(table).matrix), indicators] for block in numbers]


def _for_noise(
    block: NumberBlock, table: Table, settings: Settings, counts: tuple[str, ...]
) -> NumberBlock:
    scalars, counted = [], set(counts)
    for scalar in block.numbers:
        if settings.zero_matters and (scalar.role != "date" or settings.counts_matter):
            size = 1.0 if settings.counts_matter else float(np.hypot(scalar.mean, scalar.scale))
            scalar = replace(scalar, mean=0.0, scale=size)
        elif scalar.name in counted:
            scalar = replace(scalar, mean=0.0, scale=1.0)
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


def text_features(
    table: Table, name: str, n_outputs: int = 1, denoised: bool = False
) -> tuple[Block, Matrix]:
    """The n-grams of `TextClassifier` or, for the denoiser, those of words alone."""
    corpus = tokenize(texts_of(table, (name,)))
    if denoised or not corpus.words:
        vocabulary = learn_vocabulary(corpus, max_features=DENOISED_NGRAMS, weighting="tfidf")
    else:
        vocabulary = TrainingNgrams.learn(corpus, n_outputs).vocabulary
    return TextBlock((name,), vocabulary), vocabulary.weigh(vocabulary.count(corpus), copy=False)


def _images(table: Table, name: str, settings: Settings) -> tuple[Block, Matrix]:
    from mcflearn.image._visual_words import VisualWords  # which loads scikit-learn

    paths = [path.strip() for path in table.strings(name) if path.strip()]
    words = VisualWords(
        int(np.clip(WORDS_PER_IMAGE * len(paths), FEWEST_WORDS, MOST_WORDS)),
        random_state=settings.random_state,
        n_jobs=settings.n_jobs,
        progress=settings.verbose,
    )
    block = ImageBlock((name,), words.fit(paths).codebook_)
    return block, block.encode(table, settings.n_jobs).matrix

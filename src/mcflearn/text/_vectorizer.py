"""The scikit-learn face of ``mcflearn.text._tokens``."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mcflearn._types import Array, Matrix
from mcflearn.text._tokens import Corpus, check_texts, learn_vocabulary, tokenize


class TextVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn texts in any script into a sparse matrix of word and character n-grams.

    Tokens are words (``don't`` is one), numbers, emoji and most punctuation, with case folded
    and accents composed. A missing text (None or NaN) is an empty one. The matrix is float32
    CSR, with the word columns before the character columns.

    Parameters
    ----------
    word_ngrams : (int, int) or None, default=(1, 2)
        The shortest and longest runs of tokens to count.
    char_ngrams : (int, int) or None, default=None
        The shortest and longest runs of characters to count, within a token that has a space
        added at each end. ``(2, 5)`` suits short or misspelt texts.
    weighting : {"counts", "presence", "tfidf"}, default="counts"
        With n training texts, df of which hold the n-gram, ``"tfidf"`` is
        ``(1 + log(count)) * (1 + log((1 + n) / (1 + df)))``.
    normalize : bool or "auto", default="auto"
        Whether to scale each row's word columns to unit Euclidean length, and its character
        columns likewise. ``"auto"`` does so for tf-idf only.
    min_df : int, default=1
        Keep only n-grams found in at least this many training texts.
    max_features : int or None, default=None
        Keep at most this many columns in all: those found in the most training texts.

    Attributes
    ----------
    vocabulary_ : Vocabulary
        The n-grams as compact arrays. ``vocabulary_.idf`` has a value for each column, and
        ``vocabulary_.blocks`` the slices of word columns and of character columns.

    Examples
    --------
    >>> from mcflearn.text import TextVectorizer
    >>> vectorizer = TextVectorizer(min_df=2).fit(["Don’t buy it!", "don't BUY 👎", "👎"])
    >>> vectorizer.get_feature_names_out().tolist()
    ['buy', "don't", '👎', "don't buy"]
    >>> vectorizer.transform(["Buy? Don't buy."]).toarray()
    array([[2., 1., 0., 1.]], dtype=float32)
    """

    def __init__(
        self,
        *,
        word_ngrams: tuple[int, int] | None = (1, 2),
        char_ngrams: tuple[int, int] | None = None,
        weighting: str = "counts",
        normalize: bool | str = "auto",
        min_df: int = 1,
        max_features: int | None = None,
    ) -> None:
        self.word_ngrams = word_ngrams
        self.char_ngrams = char_ngrams
        self.weighting = weighting
        self.normalize = normalize
        self.min_df = min_df
        self.max_features = max_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the n-grams of the texts ``X``. ``y`` is ignored."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        """Learn the n-grams of the texts ``X`` and return their matrix, reading them once."""
        corpus = self._learn(X)
        return self.vocabulary_.weigh(self.vocabulary_.count(corpus), copy=False)

    def transform(self, X: Any) -> Matrix:
        """Return the matrix of the texts ``X``, one row for each."""
        check_is_fitted(self)
        return self.vocabulary_.transform(check_texts(X, "X"))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return each column's name, such as ``not good`` or ``chars[ goo]``."""
        check_is_fitted(self)
        return self.vocabulary_.feature_names()

    def _learn(self, X: Any) -> Corpus:
        corpus = tokenize(check_texts(X, "X"))
        vocabulary = learn_vocabulary(corpus, **self.get_params())
        if not vocabulary.n_features:
            raise ValueError(
                f"No n-gram occurs in min_df={self.min_df} or more of the {len(corpus)} texts in "
                "X. Give texts that are not empty, a lower min_df or shorter n-grams."
            )
        self.vocabulary_ = vocabulary
        return corpus

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "vocabulary_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags

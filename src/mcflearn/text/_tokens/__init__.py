"""Texts to sparse n-gram matrices, without scikit-learn.

``tokenize`` reads the texts once into a ``Corpus``. ``learn_vocabulary`` picks n-grams from it,
and the ``Vocabulary`` counts them in that corpus or any other. ``reweight`` turns counts into
presence or tf-idf.

All of it runs on NumPy. ``compiled`` does the same work on Numba, and ``warming`` decides when.
"""

from mcflearn.text._tokens.corpus import Corpus, tokenize
from mcflearn.text._tokens.explaining import contributions
from mcflearn.text._tokens.inputs import check_texts
from mcflearn.text._tokens.learning import learn_vocabulary
from mcflearn.text._tokens.vocabulary import Vocabulary
from mcflearn.text._tokens.weighting import inverse_document_frequency, reweight

__all__ = [
    "Corpus",
    "Vocabulary",
    "check_texts",
    "contributions",
    "inverse_document_frequency",
    "learn_vocabulary",
    "reweight",
    "tokenize",
]

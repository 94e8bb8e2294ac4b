"""Models and features for raw text."""

from mcflearn._imports import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "TextClassifier": "mcflearn.text._classifier",
        "TextVectorizer": "mcflearn.text._vectorizer",
    },
)

"""Models and features for raw text."""

from mcflearn._imports import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "TextVectorizer": "mcflearn.text._vectorizer",
    },
)

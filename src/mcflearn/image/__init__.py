"""Images as sparse counts of visual words."""

from mcflearn._imports import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__, {"VisualWords": "mcflearn.image._visual_words"}
)

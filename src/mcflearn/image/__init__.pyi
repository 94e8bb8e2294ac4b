from ._visual_words import VisualWords as VisualWords

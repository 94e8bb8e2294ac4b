from ._classifier import TextClassifier as TextClassifier
from ._vectorizer import TextVectorizer as TextVectorizer

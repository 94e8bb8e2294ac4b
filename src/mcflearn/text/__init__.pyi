from ._classifier import TextClassifier as TextClassifier
from ._regressor import TextRegressor as TextRegressor
from ._vectorizer import TextVectorizer as TextVectorizer

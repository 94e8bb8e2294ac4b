import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mcflearn import MCFClassifier, MCFClassifierCV
from tests.tags.samples import TAGS, X, Y, as_lists

ROWS = da.from_array(X, (110, -1))
FORMS = {
    "array": (da.from_array(Y, (70, 2)), Y),
    "sparse": (da.from_array(Y, (70, -1)).map_blocks(sparse.csr_matrix), Y),
    "frame": (dd.from_pandas(pd.DataFrame(Y, columns=TAGS), 2), Y),
    "lists": (as_lists(Y), as_lists(Y)),
    "array of lists": (da.from_array(np.fromiter(as_lists(Y), object), 70), as_lists(Y)),
}


@pytest.mark.parametrize("form", FORMS)
def test_tags_on_dask_give_the_model_of_memory(form):
    lazy, y = FORMS[form]
    expected, model = MCFClassifier(tol=1e-8).fit(X, y), MCFClassifier(tol=1e-8).fit(ROWS, lazy)
    assert_allclose(model.predict_proba(ROWS).compute(), expected.predict_proba(X), atol=1e-3)
    chosen = model.predict(ROWS).compute()
    chosen = chosen.toarray() if sparse.issparse(chosen) else chosen
    assert chosen.tolist() == np.array(expected.predict(X), object).tolist()
    assert model.score(ROWS, lazy) == pytest.approx(expected.score(X, y))


def test_a_search_for_tags_on_a_cluster(client):
    expected = MCFClassifierCV(alphas=[1], noises={"gaussian": [0]}, cv=2).fit(X, Y)
    model = MCFClassifierCV(alphas=[1], noises={"gaussian": [0]}, cv=2).fit(ROWS, FORMS["array"][0])
    assert_allclose(model.thresholds_, expected.thresholds_, atol=0.01)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=0.03)

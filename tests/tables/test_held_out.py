import numpy as np
import pytest

from mcflearn import TableClassifier
from mcflearn.linear_model._search import MatrixSearch


def reviews(n_rows, seed=0):
    """Texts of rare words that a model can memorise, and a column that tells the label."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    words = rng.integers(400, size=(n_rows, 6)) + 40 * y[:, None]
    texts = np.array([" ".join(f"w{word}" for word in row) for row in words], dtype=object)
    return {"text": texts, "x": rng.normal(y)}, y


@pytest.mark.parametrize(("n_distinct", "times"), [(100, 3), (600, 2)])
def test_copied_rows_do_not_flatter_the_held_out_error(n_distinct, times):
    """Below 1,000 rows the error is nested, and above it is the search's own."""
    (frame, y), (test, y_test) = reviews(n_distinct), reviews(2000, seed=1)
    copied = {"text": np.tile(frame["text"], times)}
    model = TableClassifier({"text": "text"}, noise_level=0, n_jobs=1).fit(
        copied, np.tile(y, times)
    )
    assert model.held_out_.nested == (n_distinct == 100)
    assert model.held_out_.error == pytest.approx(1 - model.score(test, y_test), abs=0.1)


def test_a_stack_is_fitted_on_every_row_and_reports_its_own_search(monkeypatch):
    """Only one fold is held out here, as from 50,000 rows."""
    monkeypatch.setattr("mcflearn._selection.folds.ENOUGH_HELD_OUT", 200)
    frame, y = reviews(1000)
    frame["text"] += np.where(np.random.default_rng(2).random(1000) < 0.2 + 0.6 * y, " ok", " bad")
    fitted_rows, refit = [], MatrixSearch.refit

    def watched(self, *arguments, **options):
        fitted_rows.append(self._data.n_rows)
        return refit(self, *arguments, **options)

    monkeypatch.setattr(MatrixSearch, "refit", watched)
    model = TableClassifier(n_jobs=1, estimate_error=False).fit(frame, y)
    assert set(fitted_rows) == {1000}
    assert "text_alpha" in model.best_params_
    chosen = {name: value for name, value in model.best_params_.items() if name != "noise"}
    assert any(chosen.items() <= row.items() for row in model.cv_results_["params"])

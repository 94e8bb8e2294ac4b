"""Timing at equal accuracy: each solver gets the loosest tolerance that reaches the same gap."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from benchmarks.measures import best_time
from benchmarks.objective import Problem
from mcflearn import MCFClassifier
from mcflearn._core.linalg.workers import count_threads

GAP = 1e-3
THREADS = count_threads(None)
# Three steps to a decade, so that no solver is made to go much further than it has to.
TOLERANCES = 10.0 ** (-np.arange(2, 25) / 3)


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float


NOBODY = Result("none", np.inf)


@dataclass(frozen=True)
class Solver:
    """``fit(tol)`` returns something that ``value`` turns into the solver's own objective."""

    name: str
    fit: Callable[[float], Any]
    value: Callable[[Any], float]
    minimum: Callable[[], float]

    def race(self, give_up_after: float = np.inf) -> Result:
        """A solver that is still short of the gap after ``give_up_after`` seconds takes forever."""
        minimum, step, failed, best = self.minimum(), 0, -1, np.inf
        reached = len(TOLERANCES)
        with warnings.catch_warnings(action="ignore"):
            while failed + 1 < reached:
                began = time.perf_counter()
                fitted = self.fit(TOLERANCES[step])
                seconds, excess = (
                    time.perf_counter() - began,
                    (self.value(fitted) / minimum - 1) / GAP,
                )
                if excess <= 1:
                    reached, best, step = step, seconds, step - 1
                elif seconds > give_up_after and step > 0:
                    break
                else:  # a step for each factor of ten that is left; a jump too far is walked back
                    failed, step = step, min(step + max(1, int(np.log10(excess))), reached - 1)
            if best < 1:
                best = min(best, best_time(lambda: self.fit(TOLERANCES[reached]), 0.25, warm=True))
        return Result(self.name, best)


def fastest(solvers: Iterable[Solver], best: Result = NOBODY) -> Result:
    for solver in solvers:
        best = min(best, solver.race(best.seconds), key=lambda result: result.seconds)
    return best


def ours(X: Any, y: Any, **settings: Any) -> Solver:
    """Peers do not calibrate, so neither does this."""
    model = MCFClassifier(calibrate=False, **settings)
    problem = Problem(model, X, y)

    def fit(tol: float) -> MCFClassifier:
        return clone(model).set_params(tol=tol).fit(X, y)

    def value(fitted: MCFClassifier) -> float:
        return problem.value(fitted.coef_, fitted.intercept_)

    return Solver("mcflearn", fit, value, lambda: value(fit(5e-5)))


class PlainProblem:
    """A loss without noise at ``alpha=1``, and the other libraries' solvers for it."""

    def __init__(self, X: Any, y: np.ndarray, loss: str = "logistic") -> None:
        self.X, self.loss = X, loss
        self.y = np.unique(y, return_inverse=True)[1]
        self.many = self.y.max() > 1
        self.signs = np.where(self.y[:, None] == (np.unique(self.y) if self.many else 1), 1.0, -1.0)
        self._minima: dict[tuple[bool, bool], float] = {}

    def others(self) -> Iterator[Solver]:
        """The solvers that are not scikit-learn's."""
        yield from self.liblinear()
        if not sparse.issparse(self.X) and not self.many and self.loss == "logistic":
            yield self._glum()

    def liblinear(self, kinds: Sequence[int] | None = None) -> Iterator[Solver]:
        """``liblinear-multicore``, without an intercept, and with its data already converted."""
        from liblinear.liblinearutil import parameter, problem, train

        if self.loss == "quadratic":
            return
        data = problem(self.y.astype(float), sparse.csr_matrix(self.X, dtype=float))

        def value(model: Any) -> float:
            labels = model.get_labels()
            order = np.argsort(labels) if self.many else [0]
            shape = model.get_nr_feature(), len(order)
            coef = np.ctypeslib.as_array(model.w, shape)[:, order].T
            return self._value(coef if self.many or labels[0] == 1 else -coef, 0, False)

        # Primal Newton, and dual coordinate descent. Of these only 7 has no threaded form.
        for kind in kinds or ((0, 7) if self.loss == "logistic" else (1, 2)):
            options = f"-s {kind} -c {self._c} -q" + f" -m {THREADS}" * (kind != 7)
            loosen = 100 if kind in (1, 7) else 1

            def fit(tol: float, options: str = options, loosen: int = loosen) -> Any:
                return train(data, parameter(f"{options} -e {tol * loosen}"))

            yield Solver(f"LIBLINEAR -s {kind}", fit, value, lambda: self._minimum(False, False))

    def scikit_learn(self) -> Iterator[Solver]:
        if self.loss == "quadratic":
            names = ["sparse_cg", "lsqr"] + ["cholesky"] * (not sparse.issparse(self.X))
            models = [Ridge(solver=name) for name in names]
        elif self.loss == "squared_hinge":
            models = [LinearSVC(C=self._c, dual=d, fit_intercept=False) for d in (True, False)]
        else:
            names = ["newton-cg", "lbfgs"]
            if self.X.shape[1] * self.signs.shape[1] <= 1000:
                names.append("newton-cholesky")
            models = [LogisticRegression(solver=name, max_iter=10_000) for name in names]
            if not self.many:
                models.append(LogisticRegression(solver="liblinear", fit_intercept=False))
        for model in models:
            name = f"{type(model).__name__} {getattr(model, 'solver', '')}".strip()
            target = self.signs if self.loss == "quadratic" else self.y
            yield self._estimator(name, model, "tol", target)

    def _glum(self) -> Solver:
        from glum import GeneralizedLinearRegressor

        model = GeneralizedLinearRegressor(family="binomial", alpha=1 / len(self.y), l1_ratio=0)
        return self._estimator("glum", model, "gradient_tol", self.y)

    def _estimator(self, name: str, model: Any, tolerance: str, target: np.ndarray) -> Solver:
        multinomial = self.many and self.loss == "logistic"
        return Solver(
            name,
            lambda tol: clone(model).set_params(**{tolerance: tol}).fit(self.X, target),
            lambda fitted: self._value(np.atleast_2d(fitted.coef_), fitted.intercept_, multinomial),
            lambda: self._minimum(model.fit_intercept, multinomial),
        )

    @property
    def _c(self) -> float:
        return 1 if self.loss == "logistic" else 0.5

    def _minimum(self, intercept: bool, multinomial: bool) -> float:
        if (intercept, multinomial) not in self._minima:
            model = MCFClassifier(self.loss, noise_level=0, fit_intercept=intercept, tol=1e-4)
            model.set_params(multi_class="multinomial" if multinomial else "ovr").fit(
                self.X, self.y
            )
            self._minima[intercept, multinomial] = self._value(
                model.coef_, model.intercept_, multinomial
            )
        return self._minima[intercept, multinomial]

    def _value(self, coef: np.ndarray, intercept: Any, multinomial: bool) -> float:
        coef = np.pad(coef.astype(float), ((0, 0), (0, self.X.shape[1] - coef.shape[1])))
        scores = self.X @ coef.T + intercept
        shortfall = 1 - self.signs * scores
        if multinomial:
            losses = logsumexp(scores, axis=1) - scores[self.signs > 0]
        elif self.loss == "logistic":
            losses = np.logaddexp(0, shortfall - 1)
        else:
            losses = (shortfall if self.loss == "quadratic" else shortfall.clip(0)) ** 2 / 2
        return losses.sum() + (coef**2).sum() / 2

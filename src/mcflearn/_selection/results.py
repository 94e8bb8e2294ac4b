"""A search's candidates as ``cv_results_``."""

from typing import Any

import numpy as np

from mcflearn._selection.search import Candidate


def tabulate(candidates: list[Candidate], has_scorer: bool, has_classes: bool) -> dict[str, Any]:
    measure, sign = ("score", 1) if has_scorer else ("loss", -1)
    params = [_params(candidate) for candidate in candidates]
    n_folds = np.array([len(candidate.trials) for candidate in candidates])
    by_fold = np.full((len(candidates), n_folds.max()), np.nan)
    for row, candidate in zip(by_fold, candidates, strict=True):
        row[: len(candidate.trials)] = [sign * getattr(t, measure) for t in candidate.trials]
    scores = np.array([sign * candidate.estimate(measure) for candidate in candidates])
    errors = np.array([candidate.estimate("error") for candidate in candidates]).clip(0)
    ranked = np.nan_to_num(scores, nan=-np.inf)
    return {
        "params": params,
        **{f"param_{name}": np.array([p[name] for p in params]) for name in params[0]},
        **{f"split{k}_test_score": column for k, column in enumerate(by_fold.T)},
        "mean_test_score": scores,
        "rank_test_score": 1 + (ranked > ranked[:, None]).sum(axis=1),
        "mean_test_error": errors if has_classes else np.sqrt(errors),
        "n_folds": n_folds,
    }


def _params(candidate: Candidate) -> dict[str, Any]:
    family = candidate.family
    params = {"loss": family.loss}
    if family.multi_class is not None:
        params["multi_class"] = family.multi_class
    return params | {
        "noise": family.noise,
        "noise_level": candidate.level,
        "alpha": candidate.alpha,
    }

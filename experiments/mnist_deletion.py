"""MNIST digits whose pixels are zeroed at test time, for the three losses."""

from copy import deepcopy
from dataclasses import replace

from benchmarks import datasets
from experiments import harness
from experiments.harness import column, distinct, markdown, panels, where
from experiments.tuning import (
    LOSSES,
    Split,
    Trial,
    classifier,
    error,
    folds_of,
    sample_of,
    tune_alpha,
)
from mcflearn import corrupt, robustness_curve

RATES = (0, 0.3, 0.5, 0.7, 0.9)
LEVELS = (0, 0.1, 0.3, 0.5, 0.7, 0.9)
N_MASKS = 5


def measure(options):
    data, rates, levels = Split(*datasets.mnist()), RATES, LEVELS
    if options.quick:
        data, rates, levels = sample_of(data, 1000), (0, 0.7), (0, 0.7)
    (fold,) = folds_of(data, 6, 1)
    damaged = {
        rate: replace(fold, X_test=corrupt(fold.X_test, "deletion", rate, random_state=1))
        for rate in {*rates, *levels}
    }

    def best_for(rate, models) -> Trial:
        trials = [Trial(error(model, damaged[rate]), model) for model in models]
        return min(trials, key=lambda trial: trial.cv_error)

    def search(model, rate) -> list:
        trials = tune_alpha(model, [damaged[rate]])
        return [trial.model for trial in trials]

    for loss in LOSSES:
        # Each level's penalty is tuned for the same rate of deletion; level 0's for every rate.
        tried = {0: [classifier(loss, "deletion", 0, 16.0).fit(fold.X_train, fold.y_train)]}
        for rate in rates:
            tried[0] += search(best_for(rate, tried[0]).model, rate)
        model = best_for(0, tried[0]).model
        for level in levels[1:]:
            tried[level] = search(deepcopy(model).set_params(noise_level=level), level)
            model = tried[level][0]
        pools = {"L2 only": tried[0], "marginalized": [m for ms in tried.values() for m in ms]}
        for method, models in pools.items():
            for rate in rates:
                best = best_for(rate, models)
                curve = robustness_curve(
                    best.refit(data), data.X_test, data.y_test, levels=rate, n_repeats=N_MASKS
                )
                yield {
                    "loss": loss,
                    "method": method,
                    "rate": rate,
                    "level": best.model.noise_level,
                    "alpha": best.model.alpha,
                    "cv_error": best.cv_error,
                    "error": 100 * float(curve.mean[0]),
                }


def tabulate(records):
    rows = [
        [loss, method, *column(where(records, loss=loss, method=method), "error")]
        for method in distinct(records, "method")
        for loss in LOSSES
    ]
    return markdown(
        ["Loss", "Training", *(f"{rate:.0%}" for rate in distinct(records, "rate"))], rows
    )


def draw(records):
    figure, (ax,) = panels(1, 1, height=4.2)
    for method, style in zip(distinct(records, "method"), (".--", ".-"), strict=True):
        for number, loss in enumerate(LOSSES):
            own = where(records, loss=loss, method=method)
            rates = [100 * rate for rate in column(own, "rate")]
            ax.plot(rates, column(own, "error"), style, c=f"C{number}", label=f"{loss}, {method}")
    ax.set(xlabel="Pixels zeroed at test time (%)", ylabel="Test error (%)", ylim=(0, None))
    ax.legend(ncols=2)
    return figure


def main(argv=None):
    harness.run("mnist_deletion", __doc__, measure, tabulate, draw, argv)


if __name__ == "__main__":
    main()

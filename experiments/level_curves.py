"""Error against the blankout level, with Poisson noise beside it, for the three losses.

Deletion is the paper's form of blankout, which does not scale up the values that it keeps.
"""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from experiments.harness import Records, chosen, column, distinct, markdown, panels, where
from experiments.tuning import LOSSES, Split, classifier, sweep

POISSON_PLACE = 1.06
STYLES = {"blankout": "-", "deletion": "--"}


def measure_curves(
    name: str,
    data: Split,
    folds: list[Split],
    levels: Sequence[float],
    first_alpha: float,
    patience: int = 1,
    with_deletion: bool = True,
) -> Iterator[dict]:
    """``levels`` start at 0."""
    sweeps = [[*(("blankout", level) for level in levels), ("poisson", 1.0)]]
    if with_deletion:
        sweeps.append([("deletion", level) for level in levels[1:]])
    for settings in sweeps:
        for loss in LOSSES:
            model = classifier(loss, "blankout", 0, first_alpha)
            for record in sweep(model, settings, data, folds, patience):
                yield {"data": name} | record


def clean(records: Records) -> dict:
    return where(records, level=0)[0]


def best_of(records: Records, noise: str) -> dict:
    """At the level above 0 that cross-validation chooses."""
    return chosen([record for record in where(records, noise=noise) if record["level"] > 0])


def cell(records: Records, noise: str) -> str:
    best = best_of(records, noise)
    return f"{best['error']:.1f}" + (f" ({best['level']:g})" if noise in STYLES else "")


def tabulate(records: Records) -> str:
    rows = []
    for name in distinct(records, "data"):
        for loss in LOSSES:
            own = where(records, data=name, loss=loss)
            noisy = [cell(own, noise) for noise in ("poisson", *STYLES)]
            rows.append([name, loss, clean(own)["error"], *noisy])
    return markdown(["Data", "Loss", "L2 only", "Poisson", "Blankout (q)", "Deletion (q)"], rows)


def draw(records: Records) -> Figure:
    names = distinct(records, "data")
    styles = {noise: style for noise, style in STYLES.items() if where(records, noise=noise)}
    ring = {"marker": "o", "fillstyle": "none", "markersize": 10, "linestyle": ""}
    figure, axes = panels((len(names) + 1) // 2, min(2, len(names)))
    for ax, name in zip(axes, names, strict=False):
        for number, loss in enumerate(LOSSES):
            own, colour = where(records, data=name, loss=loss), f"C{number}"
            for noise, style in styles.items():
                curve = sorted([clean(own), *where(own, noise=noise)], key=lambda r: r["level"])
                ax.plot(column(curve, "level"), column(curve, "error"), f".{style}", color=colour)
                best = best_of(own, noise)
                ax.plot(best["level"], best["error"], color=colour, **ring)
            poisson = best_of(own, "poisson")["error"]
            ax.plot(POISSON_PLACE + (number - 1) / 50, poisson, "s", color=colour)
        ticks = [0, 0.2, 0.4, 0.6, 0.8]
        ax.set_xticks([*ticks, POISSON_PLACE], [*map(str, ticks), "Poisson"])
        ax.set(title=name, xlabel="Noise level q", ylabel="Test error (%)")
    handles = [
        *(Patch(color=f"C{number}", label=loss) for number, loss in enumerate(LOSSES)),
        *(Line2D([], [], c="k", linestyle=style, label=noise) for noise, style in styles.items()),
        Line2D([], [], c="k", label="chosen on training rows", **ring),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure

"""Error against the blankout level, with Poisson noise beside it, for the three losses."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from experiments.harness import Records, chosen, column, distinct, markdown, panels, where
from experiments.tuning import LOSSES, Split, classifier, sweep

POISSON_PLACE = 1.06


def measure_curves(
    name: str, data: Split, folds: list[Split], levels: Sequence[float], patience: int, alpha: float
) -> Iterator[dict]:
    """``alpha`` is where the search starts."""
    settings = [*(("blankout", level) for level in levels), ("poisson", 1.0)]
    for loss in LOSSES:
        model = classifier(loss, "blankout", 0, alpha)
        for record in sweep(model, settings, data, folds, patience):
            yield {"data": name} | record


def summary(records: Records) -> tuple[dict, dict, dict]:
    """No noise, Poisson noise, and the blankout level above 0 that cross-validation chooses."""
    blankout = where(records, noise="blankout")
    return (
        where(blankout, level=0)[0],
        where(records, noise="poisson")[0],
        chosen([record for record in blankout if record["level"] > 0]),
    )


def tabulate(records: Records) -> str:
    rows = []
    for name in distinct(records, "data"):
        for loss in LOSSES:
            clean, poisson, blankout = summary(where(records, data=name, loss=loss))
            errors = column([clean, poisson, blankout], "error")
            rows.append([name, loss, *errors, f"{blankout['level']:g}"])
    return markdown(["Data", "Loss", "L2 only", "Poisson", "Blankout", "Its q"], rows)


def draw(records: Records) -> Figure:
    names = distinct(records, "data")
    figure, axes = panels((len(names) + 1) // 2, min(2, len(names)))
    for ax, name in zip(axes, names, strict=False):
        for number, loss in enumerate(LOSSES):
            own, colour = where(records, data=name, loss=loss), f"C{number}"
            curve, (_, poisson, best) = where(own, noise="blankout"), summary(own)
            ax.plot(column(curve, "level"), column(curve, "error"), ".-", color=colour, label=loss)
            ax.plot(best["level"], best["error"], "o", color=colour, fillstyle="none", ms=11)
            ax.plot(POISSON_PLACE + (number - 1) / 50, poisson["error"], "s", color=colour)
        ticks = [0, 0.2, 0.4, 0.6, 0.8]
        ax.set_xticks([*ticks, POISSON_PLACE], [*map(str, ticks), "Poisson"])
        ax.set(title=name, xlabel="Blankout level q", ylabel="Test error (%)")
    ring = Line2D(
        [],
        [],
        c="k",
        marker="o",
        fillstyle="none",
        ms=11,
        ls="",
        label="chosen by cross-validation",
    )
    handles = [*axes[0].get_legend_handles_labels()[0], ring]
    figure.legend(handles=handles, loc="outside lower center", ncols=4)
    return figure

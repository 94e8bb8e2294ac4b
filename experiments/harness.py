"""What every experiment's command shares: its options, its files and the look of its figure."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

# One dict of numbers and strings for each thing measured. Errors are in per cent.
Records = list[dict]


def run(
    name: str,
    description: str,
    measure: Callable[[argparse.Namespace], Iterable[dict]],
    tabulate: Callable[[Records], str],
    draw: Callable[[Records], Figure],
    argv: Sequence[str] | None,
) -> None:
    """Write ``name.json`` with every measurement, then ``name.md`` and ``name.png`` from it."""
    parser = argparse.ArgumentParser(f"python -m experiments.{name}", description=description)
    parser.add_argument("--quick", action="store_true", help="a few seconds on part of the data")
    parser.add_argument("--out", type=Path, default=Path("build/experiments"), help="%(default)s")
    parser.add_argument("--cache", type=Path, default=Path("build/cache"), help="%(default)s")
    parser.add_argument("--redraw", action="store_true", help="reuse the last run's measurements")
    options = parser.parse_args(argv)
    options.out.mkdir(parents=True, exist_ok=True)
    stem = options.out / (f"{name}-quick" if options.quick else name)
    stored = stem.with_suffix(".json")
    if options.redraw and not stored.exists():
        parser.error(f"--redraw needs {stored}; run the experiment first")
    if not options.redraw:
        records = []
        # One thread, so that CPU time measures work and not waiting.
        with threadpool_limits(1):
            for record in measure(options):
                print(f"{time.process_time():6.0f} s  {json.dumps(record)}", file=sys.stderr)
                records.append(record)
        stored.write_text(json.dumps(records, indent=1), encoding="utf-8")
    records = json.loads(stored.read_text(encoding="utf-8"))
    table = tabulate(records)
    stem.with_suffix(".md").write_text(table, encoding="utf-8")
    draw(records).savefig(stem.with_suffix(".png"), dpi=90)
    print(table)


def where(records: Records, **values) -> Records:
    return [r for r in records if all(r[key] == value for key, value in values.items())]


def column(records: Records, key: str) -> list:
    return [record[key] for record in records]


def distinct(records: Records, key: str) -> list:
    return list(dict.fromkeys(column(records, key)))


def chosen(records: Records) -> dict:
    """The one to report. Test errors have no say."""
    return min(records, key=lambda record: record["cv_error"])


def markdown(header: Sequence[str], rows: Iterable[Sequence]) -> str:
    def line(cells: Sequence) -> str:
        return (
            "| "
            + " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells)
            + " |\n"
        )

    return line(header) + "|---" * len(header) + "|\n" + "".join(map(line, rows))


def panels(n_rows: int, n_columns: int, height: float = 3.6) -> tuple[Figure, list]:
    figure = Figure((10, height * n_rows), layout="constrained")
    axes = list(figure.subplots(n_rows, n_columns, squeeze=False).flat)
    for ax in axes:
        ax.grid(alpha=0.3)
        ax.set_axisbelow(True)
    return figure, axes

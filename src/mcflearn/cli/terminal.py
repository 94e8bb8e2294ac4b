"""Printing. Every line is escaped, so a user's text cannot send codes to a terminal."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence

MOST_WARNINGS = 20
# Joiners are part of Persian, of Indic scripts and of emoji.
_HARMLESS = "\u200c\u200d"


def visible(text: str) -> str:
    """Escape what would move the cursor, change the terminal's state or reorder a line."""
    if text.isprintable():
        return text
    return "".join(
        char
        if char.isprintable() or char in _HARMLESS or unicodedata.category(char) == "Zs"
        else repr(char)[1:-1]
        for char in text
    )


def show(*lines: str) -> None:
    """Results."""
    print("\n".join(map(visible, lines)))


def say(line: str) -> None:
    """Progress."""
    print(visible(line), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say("Warning: " + " ".join(message.splitlines()))


class Remarks:
    """Warnings about a stream of batches: each once, and only so many."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def add(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self._seen and len(self._seen) <= MOST_WARNINGS:
                warn(note if len(self._seen) < MOST_WARNINGS else "There are more such warnings.")
                self._seen.add(note)


def aligned(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Lines of a table, with the columns at the positions ``right`` set flush right."""
    # Rich knows the widths of Chinese and emoji. `predict` aligns nothing, and never loads it.
    from rich.cells import cell_len

    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        gap = " " * (widths[place] - cell_len(cell))
        return gap + cell if place in right else cell + gap

    return ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]


def figure(value: float | None, is_share: bool) -> str:
    if value is None:
        return "-"
    if is_share:
        return f"{value:.1%}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"

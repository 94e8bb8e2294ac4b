"""Which cells of a category are the same level."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from mcflearn._types import Array
from mcflearn.tables._columns.cells import TRUTH, level_key

EMPTY, UNSEEN = -1, -2

_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,' ]\d{3})+")
# Codes this short can differ by case or zeros alone, as the genotypes AA, Aa and aa do.
_LONGEST_CODE = 3
# A spelling is a level of its own with this many rows, and this share of its commonest sibling's.
_FEWEST_ROWS, _LEAST_SHARE = 5, 0.1


def _key(cell: str) -> str:
    """A full stop after a word makes no other level of it."""
    key = level_key(cell)
    return key.rstrip(".") or key


def _spelling(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def levels_of(counts: Mapping[str, int]) -> dict[str, str]:
    """The level of each distinct cell, given how often each occurs; "" for an empty cell.

    Examples
    --------
    >>> levels_of({"Oslo": 9, "OSLO ": 9, "AA": 9, "Aa": 9, "n/a": 1})
    {'Oslo': 'oslo', 'OSLO ': 'oslo', 'AA': 'AA', 'Aa': 'Aa', 'n/a': ''}
    """
    levels = {cell: _key(cell) for cell in counts}
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, key in levels.items():
        is_code = 0 < len(key) <= _LONGEST_CODE and (len(key) == 1 or key not in TRUTH)
        if is_code and (spelling := _spelling(cell)).isalnum():
            spellings[key][spelling] += counts[cell]
    apart: set[str] = set()
    for found in spellings.values():
        least = max(_FEWEST_ROWS, _LEAST_SHARE * max(found.values()))
        if len(usual := [spelling for spelling, count in found.items() if count >= least]) > 1:
            apart.update(usual)
    # NA is a level among other codes in capitals, such as EU and AS.
    if "NA" in counts and are_letter_codes([cell for cell, key in levels.items() if key]):
        apart.add("NA")
    if apart:
        levels |= {cell: _spelling(cell) for cell in counts if _spelling(cell) in apart}
    return levels


def are_letter_codes(cells: Sequence[str]) -> bool:
    return bool(cells) and all(
        2 <= len(cell) <= 5 and cell.isupper() and cell.lower() not in TRUTH for cell in cells
    )


def count_levels(cells: Sequence[str]) -> Counter[str]:
    """How many of these training cells each level has."""
    typed, counts = Counter(cells), Counter[str]()
    for cell, level in levels_of(typed).items():
        if level:
            counts[level] += typed[cell]
    return counts


def find_levels(cells: Sequence[str], places: Mapping[str, int]) -> Array:
    """Each cell's position, given those of a model's levels; or `EMPTY` or `UNSEEN`."""
    found = {}
    for cell in set(cells):
        if (place := places.get(_spelling(cell))) is None:
            place = places.get(key, UNSEEN) if (key := _key(cell)) else EMPTY
        if place == UNSEEN and _GROUPED.fullmatch(key):  # 1,000 for the code 1000
            place = places.get("".join(filter(str.isdigit, key)), UNSEEN)
        found[cell] = place
    return np.fromiter(map(found.__getitem__, cells), np.intp, len(cells))

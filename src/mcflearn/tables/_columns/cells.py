"""When a cell is empty, and when two cells are the same category."""

import re
from collections.abc import Sequence

from mcflearn._io.files.table import name_key

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "?", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
    | {"#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data", "#external!"}
    | {"#python!", "#timeout!", "#error!", "#n/a n/a", "#na"}
    # The commonest errors as German, French, Spanish, Italian and Dutch spreadsheets show them.
    | {"#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#n/d", "#¡valor!"}
    | {"#¡ref!", "#¡div/0!", "#valore!", "#rif!", "#n/b", "#waarde!", "#deel/0!"}
)
# Among words, these can be values.
MISSING_NUMBER = MISSING | {"none", "nil", "missing", "unknown", "-", "--", "–", "—", "."}
TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0}

_WHOLE = re.compile(r"(?:\+|(-))?(\d++)(?:[.,]0{1,2}|\.0{4,})?", re.ASCII)
_FRACTION = re.compile(r"-?\d++,\d++", re.ASCII)


def level_key(cell: str) -> str:
    """One spelling for a category, whichever program saved it; "" for an empty cell.

    Examples
    --------
    >>> [level_key(cell) for cell in [" Red", "+03.0", "1,5", "N/A"]]
    ['red', '3', '1.5', '']
    """
    key = name_key(cell)
    if whole := _WHOLE.fullmatch(key):
        return (whole[1] or "") + (whole[2].lstrip("0") or "0")
    if _FRACTION.fullmatch(key):
        return key.replace(",", ".")
    return "" if key in MISSING else key


def level_keys(cells: Sequence[str]) -> list[str]:
    keys = {cell: level_key(cell) for cell in set(cells)}
    return [keys[cell] for cell in cells]


def has_leading_zero(cell: str, shortest: int = 2) -> bool:
    """Whether digits are a code, such as a postcode, since no one writes an amount that way."""
    cell = cell.strip()
    return len(cell) >= shortest and cell[0] == "0" and cell.isdigit()

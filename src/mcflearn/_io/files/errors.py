"""The error for users' mistakes, and the limits past which input is refused."""

from collections.abc import Sequence

MAX_LINE = 2**24  # characters in a line, a cell or a text file of a folder
MAX_COLUMNS = 100_000
MAX_FEATURE_INDEX = 2**25
MAX_CLASSES = 10_000
MAX_WORKBOOK_BYTES = 2**31  # unpacked
MAX_SHEET_ROWS = 2**20  # Excel's own


class InputError(ValueError):
    """A mistake in the user's data or options. The message is one printable line."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def printable(text: str) -> str:
    """Escape line breaks and terminal control codes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def shown(cell: str) -> str:
    """Quote a user's text for a message, shortened."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")


def listed(cells: Sequence[str], most: int = 8) -> str:
    more = f" and {len(cells) - most:,} more" if len(cells) > most else ""
    return ", ".join(map(shown, cells[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_width(columns: int, where: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{where}: more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Save wider data as svmlight."
        )

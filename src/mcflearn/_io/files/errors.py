"""The error for users' mistakes, the wording of messages, and the limits on input."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

MAX_LINE = 2**24  # characters in a line, a cell or a text file of a folder
MAX_COLUMNS = 100_000
MAX_FEATURE_INDEX = 2**25
MAX_CLASSES = 10_000
MAX_WORKBOOK_BYTES = 2**31  # unpacked
MAX_SHEET_ROWS = 2**20  # Excel's own

_MOSTLY_DISTINCT = 0.8  # classes for each row; three quarters of them then have a single row
_ONE_SHOT_CLASSES = 50  # so few train at once, and may well be one example of each


class InputError(ValueError):
    """A mistake in the user's data or options. The message is one printable line."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


# Process-wide rather than a context variable, since messages are also made in worker threads.
_in_command = False


def set_command_wording(on: bool = True) -> None:
    global _in_command
    _in_command = on


@contextmanager
def command_wording() -> Iterator[None]:
    """Make `option` and `advice` speak of the command's flags."""
    before = _in_command
    set_command_wording()
    try:
        yield
    finally:
        set_command_wording(before)


def advice(*, python: str, command: str) -> str:
    """The phrase for whoever will read the message. Call it when the message is made."""
    return command if _in_command else python


def option(name: str, value: object = None) -> str:
    """An option that Python and the command share, as the reader of the message would type it.

    Examples
    --------
    >>> option("date_order", "dmy")
    "date_order='dmy'"
    >>> with command_wording():
    ...     option("date_order", "dmy")
    '--date-order dmy'
    """
    flag = "--" + name.replace("_", "-")
    if value is None:
        return advice(python=name, command=flag)
    return advice(python=f"{name}={value!r}", command=flag if value is True else f"{flag} {value}")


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


def check_classes(classes: int, rows: int, what: str, fewest: int = _ONE_SHOT_CLASSES) -> None:
    """Refuse labels that are too many, or more than `fewest` and nearly all distinct."""
    fix = advice(
        python="Check the target, or use a regressor.",
        command="Check --target, or use --task number.",
    )
    if classes > max(fewest, _MOSTLY_DISTINCT * rows):
        raise InputError(
            f"{what} has {classes:,} different labels in {rows:,} rows, like an id or an amount, "
            f"so most classes could not be learned. {fix}"
        )
    if classes > MAX_CLASSES:
        raise InputError(
            f"{what} has {classes:,} classes, past the limit of {MAX_CLASSES:,}. {fix}"
        )

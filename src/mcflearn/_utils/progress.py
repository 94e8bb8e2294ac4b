"""A progress bar on standard error that stays out of the way of short jobs and of logs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 2.0


@contextmanager
def progress_bar(
    description: str, total: float, show: bool | None = None
) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar by some amount out of ``total``.

    With ``show=None`` the bar appears only at a terminal or in a notebook, and only once the job
    has run for two seconds.
    """
    interactive = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    enabled = interactive if show is None else show
    appears_at = time.monotonic() + (0 if show else QUIET_SECONDS)
    done = 0.0
    redraw: Callable[[float], None] | None = None

    def advance(amount: float) -> None:
        nonlocal done, redraw
        done += amount
        if redraw is None and enabled and time.monotonic() >= appears_at:
            redraw = _open_bar(stack, description, total, transient=show is None)
        if redraw is not None:
            redraw(done)

    with ExitStack() as stack:
        yield advance


def _open_bar(
    stack: ExitStack, description: str, total: float, transient: bool
) -> Callable[[float], None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = stack.enter_context(
        Progress(console=Console(stderr=True), transient=transient, redirect_stdout=False)
    )
    task = bar.add_task(description, total=total)
    return lambda done: bar.update(task, completed=done)

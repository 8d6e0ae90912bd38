"""Progress by stage, on stderr: a live bar on a terminal, and log lines anywhere else."""

import json
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from daskcluster.engine.progress import counting_blocks
from daskcluster.io.urls import redact_text
from daskcluster.report.escapes import printable
from daskcluster.report.numbers import counted, duration

SECONDS_BETWEEN_LINES = 10.0
_COMPILING = "Compiling kernels for this machine. Later runs reuse them and start at once."


@dataclass
class Passes:
    """The current pass of a stage. How many passes a stage needs is not known beforehand."""

    started: float
    updated: float
    number: int = 0
    done: int = 0
    total: int = 0

    def advance(self, done: int, total: int, now: float) -> None:
        """Take the engine's count, which starts again with each pass."""
        if total != self.total or done < self.done:
            self.number += 1
            self.started = self.updated
        self.done, self.total, self.updated = done, total, now

    @property
    def seconds_left(self) -> float | None:
        if not self.done:
            return None
        return round((self.updated - self.started) * (self.total - self.done) / self.done, 1)

    def __str__(self) -> str:
        counts = f"pass {self.number:,}, {self.done:,} of {counted(self.total, 'block')}"
        left = self.seconds_left or 0
        return f"{counts}, about {duration(left)} left in it" if left >= 1 else counts


class Progress:
    """Times each stage, and shows it unless `quiet`."""

    def __init__(self, quiet: bool, log_format: str) -> None:
        self._quiet, self._log_format = quiet, log_format
        self._bar: Any = None
        self._stack = ExitStack()
        self.seconds: dict[str, float] = {}

    def __enter__(self) -> Self:
        if not self._quiet:
            from daskcluster.report.compiling import on_first_compilation

            announcing = on_first_compilation(lambda: self._say("compiling", _COMPILING))
            self._stack.enter_context(announcing)
            if self._log_format == "text" and sys.stderr.isatty():
                self._bar = self._stack.enter_context(_live_bar())
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time the work inside the `with`, and count the blocks of its passes."""
        start = last_line = time.perf_counter()
        passes = Passes(start, start)
        task = self._bar.add_task(name, total=None, counts="") if self._bar else None

        def count(done: int, total: int) -> None:
            nonlocal last_line
            passes.advance(done, total, time.perf_counter())
            if self._bar:
                # A full bar would stop the clock, and more passes may follow.
                self._bar.update(task, completed=min(done / total, 0.999), total=1, counts=passes)
            elif passes.updated - last_line >= SECONDS_BETWEEN_LINES:
                last_line = passes.updated
                counts = {"pass": passes.number, "blocks_done": done, "blocks": total}
                facts = {"stage": name, **counts, "seconds_left": passes.seconds_left}
                self._say("progress", f"{name}: {passes}", **facts)

        if self._log_format == "json":
            self._say("stage_started", f"{name}: started", stage=name)
        with counting_blocks(None if self._quiet else count):
            yield
        seconds = time.perf_counter() - start
        self.seconds[name] = round(self.seconds.get(name, 0) + seconds, 3)
        if self._bar:
            self._bar.remove_task(task)
        facts = {"stage": name, "seconds": round(seconds, 3)}
        self._say("stage_finished", f"{name}: {duration(seconds)}", **facts)

    def _say(self, event: str, message: str, **facts: Any) -> None:
        if self._bar:
            self._bar.console.out(message, style="dim", highlight=False)
        elif not self._quiet:
            _log(self._log_format, "info", event, message, facts)


def _live_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    return Bar(
        TextColumn("{task.description}", style="bold"),
        BarColumn(bar_width=16),
        TimeElapsedColumn(),
        TextColumn("{task.fields[counts]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )


def print_error(message: str, log_format: str) -> None:
    """Print why the command failed, on one line."""
    _log(log_format, "error", "error", redact_text(message), {})


def print_traceback(error: BaseException, log_format: str) -> None:
    """Print a failure that nothing expected. A library's message may quote a URL or a row."""
    trace = redact_text("".join(traceback.format_exception(error)))
    if log_format == "json":
        _log(log_format, "error", "error", redact_text(repr(error)), {"traceback": trace})
    else:
        print(*map(printable, trace.rstrip().split("\n")), sep="\n", file=sys.stderr)


def _log(log_format: str, level: str, event: str, message: str, facts: dict[str, Any]) -> None:
    if log_format == "json":
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = json.dumps({"time": now, "level": level, "event": event, "message": message} | facts)
    else:
        line = printable(f"Error: {message}" if level == "error" else message)
    # One write, so that lines from several threads stay whole.
    print(f"{line}\n", end="", file=sys.stderr, flush=True)

"""Runs a command and watches its whole tree of processes. Linux only."""

import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from dataworth.services.dvc_project import tool_environment


@dataclass
class Line:
    """A line of output, and the state of the command's first process when it was printed."""

    text: str
    seconds: float
    cpu_seconds: float
    megabytes: float


@dataclass
class Watched:
    """`megabytes` is the peak over all processes together, counting shared pages once."""

    seconds: float = 0
    megabytes: float = 0
    lines: list[Line] = field(default_factory=list)


def watch(
    command: list[str],
    cwd: Path,
    env: dict[str, str] | None = None,
    on_line: Callable[[str, psutil.Popen], None] = lambda *_: None,
    status: int = 0,
    memory: bool = False,
) -> Watched:
    watched, started = Watched(), time.perf_counter()
    process = psutil.Popen(
        command,
        cwd=cwd,
        env=tool_environment() | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if memory:
        threading.Thread(target=_sample_memory, args=(process, watched), daemon=True).start()
    for text in process.stdout:
        cpu, size = sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6
        watched.lines.append(Line(text, time.perf_counter() - started, cpu, size))
        on_line(text, process)
    found, watched.seconds = process.wait(), time.perf_counter() - started
    if found != status:
        raise SystemExit("".join(line.text for line in watched.lines))
    return watched


def _sample_memory(process: psutil.Process, watched: Watched) -> None:
    while process.is_running():
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            total = sum(one.memory_full_info().pss for one in tree) / 1e6
            watched.megabytes = max(watched.megabytes, total)
        time.sleep(0.5)

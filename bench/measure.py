"""What the scripts besides the race share: their arguments, cached data, and timing."""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb as duckdb_engine
import harness

Document = dict[str, Any]
Runner = Callable[[Path], object]

# Seconds after which a measurement is not repeated: long runs vary little.
PATIENCE = 0.6


class Failed(Exception):
    """A program that was being measured gave an error."""


class Timing(NamedTuple):
    wall: float
    cpu: float


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda p: Path(p).resolve(), help="a folder written by make-data; what is derived from it is kept in DATA/cache")
    parser.add_argument("binary", type=os.path.abspath, help="dumpq")
    parser.add_argument("--only", default="*", help="names or patterns, separated by commas")
    return parser


def chosen(name: str, only: str) -> bool:
    """Whether --only asks for `name`. A name such as `stage/sort` also answers to either part."""
    return any(fnmatchcase(part, pattern) for part in (name, *name.split("/")) for pattern in only.split(","))


@contextmanager
def scratch() -> Iterator[Path]:
    """A path for results, in a folder that is removed afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "out")


def cached(path: Path, make: Runner) -> Path:
    """`path`, made first if it is not there. An interrupted `make` leaves nothing under that name."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            make(draft := Path(folder, path.name))
            draft.rename(path)
        # Writing back later would disturb the timings.
        os.sync()
    return path


def bson_documents(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as source:
        while length := source.read(4):
            yield length + source.read(int.from_bytes(length, "little") - 4)


def sample(data: Path, docs: int) -> tuple[Path, int]:
    """A folder like `data` with its first `docs` orders and events and a fifth as many customers, and the count of orders."""

    def make(folder: Path) -> None:
        (folder / "json").mkdir(parents=True)
        for name, count in ("orders", docs), ("events", docs), ("customers", docs // 5 + 1):
            with open(folder / f"{name}.bson", "wb") as sink:
                sink.writelines(islice(bson_documents(data / f"{name}.bson"), count))
            with open(data / f"json/{name}.json", "rb") as lines, open(folder / f"json/{name}.json", "wb") as sink:
                sink.writelines(islice(lines, count))

    folder = cached(data / f"cache/first-{docs}", make)
    return folder, (folder / "json/orders.json").read_bytes().count(b"\n")


def command(*words: str | Path, feed: list[str] | None = None) -> Runner:
    """Runs a program with its output in a file, and its input piped from the program `feed`."""

    def run(out: Path) -> None:
        for program in [words[0], *(feed or [])[:1]]:
            if not shutil.which(program):
                raise Failed(f"{program} is not installed")
        source = subprocess.Popen(feed, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) if feed else None
        with open(out, "wb") as sink:
            done = subprocess.run(words, stdin=source.stdout if source else subprocess.DEVNULL, stdout=sink, stderr=subprocess.PIPE, check=False)
        if source and source.stdout:
            source.stdout.close()
            source.wait()
        if done.returncode:
            raise Failed(f"exit {done.returncode}: {brief(done.stderr.decode(errors='replace'))}")
        if source and source.returncode:
            raise Failed(f"{feed} ended with {source.returncode}")

    return run


def dumpq(binary: str, pipeline: str | list[Document], *rest: str | Path, feed: list[str] | None = None) -> Runner:
    return command(binary, pipeline if isinstance(pipeline, str) else json.dumps(pipeline), *rest, feed=feed)


def duckdb(sql: str, options: str = "FORMAT json") -> Runner:
    """Runs a query inside this process. One connection serves every run, so DuckDB pays no start-up."""

    def run(out: Path) -> None:
        try:
            duckdb_engine.execute(f"COPY ({sql}) TO '{out}' ({options})")
        except duckdb_engine.Error as error:
            raise Failed(f"duckdb: {brief(str(error))}") from error

    duckdb_engine.execute("SET enable_progress_bar = false")
    return run


def brief(message: str) -> str:
    return " ".join(message.split())[:160]


def timed(run: Runner, out: Path, runs: int, patience: float = PATIENCE) -> Timing:
    """The medians of up to `runs` runs. CPU time is that of child processes. The last result stays in `out`."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    timings: list[Timing] = []
    while len(timings) < runs and sum(timing.wall for timing in timings) < patience:
        out.unlink(missing_ok=True)
        start = Timing(time.perf_counter(), cpu())
        run(out)
        timings.append(Timing(time.perf_counter() - start.wall, cpu() - start.cpu))
    return Timing(*map(statistics.median_low, zip(*timings)))


class Table:
    """Prints aligned rows. A row that fails shows why, and the others go on."""

    def __init__(self) -> None:
        self.failures = 0

    def row(self, name: str, *cells: str) -> None:
        print(f"{name:26}" + "".join(f"{cell:>11}" for cell in cells), flush=True)

    def heading(self, name: str, *cells: str) -> None:
        self.row(name, *cells)
        print("-" * (26 + 11 * len(cells)))

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        try:
            yield
        except Failed as error:
            self.failures += 1
            print(f"{name:26}FAILED {error}", flush=True)

    def finish(self) -> None:
        if self.failures:
            raise SystemExit(f"{self.failures} failed")


def duel(engines: dict[str, Runner], runs: int, out: Path) -> dict[str, float]:
    """Median seconds by engine, after a pass that warms the cache and checks that the rows of `_id` and `v` agree."""
    reference: harness.Rows = []
    for name, run in engines.items():
        timed(run, out, 1)
        rows = ((row["_id"], row["v"]) for row in map(json.loads, out.read_bytes().splitlines()))
        answer = sorted(rows, key=lambda row: (str(row[0]), row[1]))
        reference = reference or answer
        if not answer or not harness.agree(reference, answer):
            raise Failed(f"{name} disagrees with duckdb: {answer[:3]} against {reference[:3]}")
    return {name: timed(run, out, runs, patience=2).wall for name, run in engines.items()}


def against_duckdb(contests: dict[str, dict[str, Runner]], runs: int, needs: str | None) -> None:
    """Prints a row for each contest between the runners `duckdb`, `json` and `bson`, and then the summary."""
    table = Table()
    ratios: dict[str, list[float]] = {"json": [], "bson": []}
    table.heading("seconds", "duckdb", "dumpq json", "dumpq bson", "json", "bson")
    with scratch() as out:
        for name, engines in contests.items():
            with table.attempt(name):
                times = duel(engines, runs, out)
                for form, seen in ratios.items():
                    seen.append(times["duckdb"] / times[form])
                table.row(name, *(f"{seconds:.3f}" for seconds in times.values()), *(f"{seen[-1]:.1f}x" for seen in ratios.values()))
    if ratios["json"]:
        harness.summarise(ratios, "DuckDB", needs)
    table.finish()

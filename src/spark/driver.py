"""dumpq's Spark driver. It runs the dumpq binary on the executors, and moves blocks that it never looks into.

usage: spark-submit dumpq.py FOLDER

FOLDER holds the binary to ship and a socket to the coordinator. wire.rs describes the commands and the frames.

It keeps to Python 3.8, which many clusters have.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import re
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import IO, TYPE_CHECKING, Any

from pyspark import AccumulatorParam, SparkContext, SparkFiles, StorageLevel

BINARY = "dumpq-task"
HEAD = "<iI"
BLOCK, REPORT, END, FAILED = 0, -1, -2, -3

if TYPE_CHECKING:
    Frame = tuple[int, bytes]
    # A block under its share, the task that it came from, and its place in that task's output.
    Addressed = tuple[tuple[int, int, int], bytes]


class TaskFailed(Exception):
    """Its message is for the user, and is picked out of the trace that Spark wraps it in."""

    def __init__(self, why: object) -> None:
        super().__init__(" ".join(str(why).split()))


def write_frame(out: IO[bytes], tag: int, body: bytes = b"") -> None:
    out.write(struct.pack(HEAD, tag, len(body)))
    out.write(body)
    out.flush()


def read_frames(source: IO[bytes]) -> Iterator[Frame]:
    while len(head := source.read(8)) == 8:
        tag, size = struct.unpack(HEAD, head)
        yield tag, source.read(size)


def run_binary(order: str, task: int, blocks: Iterable[bytes]) -> Iterator[Frame]:
    """The frames that the binary makes of `blocks`. It exits when its input closes, so it never outlives this."""
    place = f"on the executor at {socket.gethostname()}"
    scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or tempfile.gettempdir()
    command = [os.path.abspath(SparkFiles.get(BINARY)), "--spark-task", str(task)]
    environment = {**os.environ, "TMPDIR": os.path.abspath(scratch)}
    with tempfile.TemporaryFile() as errors, ThreadPoolExecutor(1) as feeder:
        try:
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=environment
            )
        except OSError as error:
            raise TaskFailed(f"{place}: this build of dumpq cannot run there: {error.strerror}") from None
        source, sink = child.stdout, child.stdin
        assert source and sink

        def feed() -> None:
            try:
                for block in itertools.chain([order.encode()], blocks):
                    # A task that has met a fault reads no further.
                    with contextlib.suppress(BrokenPipeError):
                        write_frame(sink, BLOCK, block)
                with contextlib.suppress(BrokenPipeError):
                    write_frame(sink, END)
            except BaseException:
                child.kill()
                raise

        fed = feeder.submit(feed)
        try:
            yield from read_frames(source)
            status = child.wait()
        finally:
            child.kill()
            child.wait()
            wait([fed])
            source.close()
            with contextlib.suppress(BrokenPipeError):
                sink.close()
        fed.result()
        if status:
            errors.seek(0)
            why = re.sub(r"^error: ", "", errors.read().decode(errors="replace"))
            raise TaskFailed(f"{place}: {why or f'dumpq ended with status {status}'}")


def blocks_of(frames: Iterable[Frame], size: int) -> Iterator[bytes]:
    """A task's blocks. Spark may have run it again since it reported `size` bytes."""
    for tag, block in frames:
        if tag != REPORT:
            size -= len(block)
            yield block
    if size:
        raise TaskFailed("a task gave another result when it ran again; has the input changed?")


def shuffle(addressed: Any, shares: int) -> Any:
    """A partition for each share, with its blocks in the order in which they were made."""
    return addressed.repartitionAndSortWithinPartitions(shares, lambda address: address[0]).map(lambda pair: pair[1])


class Appending(AccumulatorParam):
    def zero(self, value: list[bytes]) -> list[bytes]:
        return []

    def addInPlace(self, value1: list[bytes], value2: list[bytes]) -> list[bytes]:
        value1.extend(value2)
        return value1


class Driver:
    """Each public method is a command, and gives the frames of its answer."""

    def __init__(self, context: SparkContext) -> None:
        self.context = context
        # The frames of the latest phase, a partition for each task, on the executors' disks.
        self.latest: Any = None

    def scan(self, order: str, portions: list[str]) -> Iterator[Frame]:
        return self._run(order, self.context.parallelize([text.encode() for text in portions], len(portions)))

    def shuffle(self, sizes: list[int], route: str, shares: int, order: str) -> Iterator[Frame]:
        def address(task: int, frames: Iterable[Frame]) -> Iterator[Addressed]:
            for place, (share, block) in enumerate(run_binary(route, task, blocks_of(frames, sizes[task]))):
                yield (share, task, place), block

        return self._run(order, shuffle(self.latest.mapPartitionsWithIndex(address), shares))

    def fetch(self, sizes: list[int], batch: int) -> Iterator[Frame]:
        starts = [0, *itertools.accumulate(sizes)]

        def address(task: int, frames: Iterable[Frame]) -> Iterator[Addressed]:
            if task < len(sizes):
                offset = starts[task]
                for block in blocks_of(frames, sizes[task]):
                    yield (offset // batch, task, offset), block
                    offset += len(block)

        addressed = self.latest.mapPartitionsWithIndex(address)
        if starts[-1] <= batch:
            blocks = (block for _, block in addressed.collect())
        else:
            # A task's output may be of any size, and Spark brings a partition to the driver whole.
            blocks = shuffle(addressed, -(-starts[-1] // batch)).toLocalIterator(prefetchPartitions=True)
        return ((BLOCK, block) for block in blocks)

    def _run(self, order: str, blocks: Any) -> Iterator[Frame]:
        # These come as tasks finish, for progress. Spark does not promise each once, so all come again at the end.
        early: Any = self.context.accumulator([], Appending())

        def reports(frames: Iterable[Frame]) -> list[bytes]:
            found = [body for tag, body in frames if tag == REPORT]
            early.add(found)
            return found

        previous = self.latest
        self.latest = blocks.mapPartitionsWithIndex(lambda task, blocks: run_binary(order, task, blocks))
        self.latest.persist(StorageLevel.DISK_ONLY)
        job = ThreadPoolExecutor(1).submit(self.latest.mapPartitions(reports).collect)
        sent = 0
        while wait([job], timeout=0.2).not_done:
            for report in early.value[sent:]:
                sent += 1
                yield REPORT, report
        yield from ((REPORT, report) for report in job.result())
        if previous is not None:
            previous.unpersist()


def reason(error: Exception) -> str:
    """The one line of a Python or Java trace that says what went wrong."""
    text = str(error)
    found = re.search(r"TaskFailed: (.+)", text) or re.search(r"^: (?:[\w.$]+: )?(.+)", text, re.MULTILINE)
    return found[1] if found else text.strip().partition("\n")[0] or type(error).__name__


def serve(start: Callable[[], SparkContext], commands: Iterable[bytes], out: IO[bytes]) -> None:
    """Answers commands until they end or one fails."""
    try:
        driver = Driver(start())
        for line in commands:
            arguments = json.loads(line)
            for tag, body in getattr(driver, arguments.pop("verb"))(**arguments):
                write_frame(out, tag, body)
            write_frame(out, END)
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        with contextlib.suppress(OSError):
            write_frame(out, FAILED, reason(error).encode(errors="replace"))


def connect(folder: str) -> socket.socket:
    channel = socket.socket(socket.AF_UNIX)
    handle = os.open(folder, os.O_RDONLY)
    try:
        # An address holds about 100 bytes, so the folder goes by a short name where it has one.
        short = f"/proc/self/fd/{handle}"
        channel.connect(os.path.join(short if os.path.isdir(short) else folder, "socket"))
    finally:
        os.close(handle)
    return channel


def main(folder: str) -> None:
    contexts: list[SparkContext] = []
    commands: queue.Queue[bytes] = queue.Queue()

    def start() -> SparkContext:
        contexts.append(SparkContext())
        contexts[0].addFile(os.path.join(folder, BINARY))
        return contexts[0]

    try:
        channel = connect(folder)
        work = (start, iter(commands.get, None), channel.makefile("wb"))
        threading.Thread(target=serve, args=work, daemon=True).start()
        # The socket closes when the coordinator is done or dead, whatever Spark is in the middle of.
        for line in channel.makefile("rb"):
            commands.put(line)
    except OSError:
        traceback.print_exc()
    finally:
        for context in contexts:
            with contextlib.suppress(Exception):
                context.stop()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])

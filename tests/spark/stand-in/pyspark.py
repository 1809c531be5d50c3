"""The little of Spark that the driver uses, in one process, for tests that have no Java.

Nothing is kept between actions, as if every executor were lost after each, so all tasks run more than once.
The shell command in $BEFORE_TASKS runs before each action.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

FILES: dict[str, str] = {}
SparkFiles = SimpleNamespace(get=FILES.get)
StorageLevel = SimpleNamespace(DISK_ONLY=None)


class AccumulatorParam:
    pass


class RDD:
    def __init__(self, partitions: Callable[[], Iterable[Iterable[Any]]]) -> None:
        self.partitions = partitions

    def mapPartitionsWithIndex(self, f: Callable[[int, Iterator[Any]], Iterable[Any]]) -> RDD:
        return RDD(lambda: (f(index, iter(items)) for index, items in enumerate(self.partitions())))

    def mapPartitions(self, f: Callable[[Iterator[Any]], Iterable[Any]]) -> RDD:
        return self.mapPartitionsWithIndex(lambda _, items: f(items))

    def map(self, f: Callable[[Any], Any]) -> RDD:
        return self.mapPartitions(lambda items: map(f, items))

    def repartitionAndSortWithinPartitions(self, count: int, choose: Callable[[Any], int]) -> RDD:
        shares: list[list[Any]] = [[] for _ in range(count)]
        for key, value in self.collect():
            shares[choose(key)].append((key, value))
        return RDD(lambda: map(sorted, shares))

    def persist(self, level: None = None) -> None:
        pass

    unpersist = persist

    def collect(self) -> list[Any]:
        subprocess.run(os.environ.get("BEFORE_TASKS", ":"), shell=True, check=True)
        return [item for items in self.partitions() for item in items]

    def toLocalIterator(self, prefetchPartitions: bool) -> Iterator[Any]:
        return iter(self.collect())


class SparkContext:
    def addFile(self, path: str) -> None:
        FILES[os.path.basename(path)] = path

    def parallelize(self, items: list[Any], count: int) -> RDD:
        assert count == len(items)
        return RDD(lambda: ([item] for item in items))

    def accumulator(self, value: list[Any], _: AccumulatorParam) -> SimpleNamespace:
        return SimpleNamespace(value=value, add=value.extend)

    def stop(self) -> None:
        pass

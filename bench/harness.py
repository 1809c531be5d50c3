"""Times dumpq beside its peers on the same questions, and checks that the answers agree."""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chdb
import duckdb as duckdb_engine
import polars as pl

Runner = Callable[[Path], object]
Rows = list[tuple[Any, ...]]


@dataclass
class Query:
    name: str
    collection: str
    check: list[str]
    pipeline: list[dict[str, Any]]
    duckdb: str
    clickhouse: str
    polars: Callable[[], pl.LazyFrame]
    ordered: bool = True


def duckdb(name: str, columns: str) -> str:
    return f"read_ndjson('json/{name}.json', columns = {{{columns}}})"


def clickhouse(name: str, columns: str) -> str:
    return f"file('json/{name}.json', JSONEachRow, '{columns}')"


def ndjson(name: str, **schema: Any) -> pl.LazyFrame:
    return pl.scan_ndjson(f"json/{name}.json", schema=schema)


def runners(query: Query, binary: str, session: Any) -> tuple[dict[str, Runner], dict[str, Runner]]:
    """Each engine as a function that writes the answer to a path as JSON lines."""

    def dumpq(source: str) -> Runner:
        def run(out: Path) -> None:
            with open(out, "wb") as sink:
                subprocess.run([binary, json.dumps(query.pipeline), source], stdout=sink, check=True)
        return run

    settings = "SETTINGS output_format_json_quote_64bit_integers = 0"
    peers: dict[str, Runner] = {
        "duckdb": lambda out: duckdb_engine.connect().execute(f"COPY ({query.duckdb}) TO '{out}' (FORMAT json)"),
        "clickhouse": lambda out: session.query(f"{query.clickhouse} INTO OUTFILE '{out}' FORMAT JSONEachRow {settings}"),
        "polars": lambda out: query.polars().sink_ndjson(out),
    }
    ours = {"json": dumpq(f"json/{query.collection}.json"), "bson": dumpq(f"{query.collection}.bson")} if binary else {}
    return peers, ours


def rows(path: Path, query: Query) -> Rows:
    table = pl.scan_ndjson(path, infer_schema_length=1000).select(query.check)
    return (table if query.ordered else table.sort(query.check)).collect().rows()


def agree(left: Rows, right: Rows) -> bool:
    def same(a: Any, b: Any) -> bool:
        return a == b or (isinstance(a, float) and math.isclose(a, b, rel_tol=1e-9))
    return len(left) == len(right) and all(a == b or all(map(same, a, b)) for a, b in zip(left, right))


def race(query: Query, binary: str, session: Any, runs: int, out: Path) -> dict[str, float]:
    """Median seconds by engine. The first pass warms the cache, checks answers and drops clearly slower peers."""

    def timed(run: Runner) -> float:
        out.unlink(missing_ok=True)
        start = time.perf_counter()
        run(out)
        return time.perf_counter() - start

    peers, ours = runners(query, binary, session)
    first: dict[str, float] = {}
    reference: Rows = []
    for name, run in (peers | ours).items():
        first[name] = timed(run)
        answer = rows(out, query)
        reference = reference or answer
        if not answer or not agree(reference, answer):
            raise SystemExit(f"{query.name}: {name} disagrees with duckdb: {answer[:3]} against {reference[:3]}")
    close = {name: run for name, run in peers.items() if first[name] < 1.6 * min(first[peer] for peer in peers)}
    passes = [{name: timed(run) for name, run in (close | ours).items()} for _ in range(runs)]
    return first | {name: statistics.median(p[name] for p in passes) for name in passes[0]}


def summarise(ratios: dict[str, list[float]], peer: str, needs: str | None) -> None:
    """Prints the geometric mean and the worst ratio of each form, and exits 1 if one is below its need."""
    figures = [figure for r in ratios.values() for figure in (statistics.geometric_mean(r), min(r))]
    print("times faster than {}: JSON mean {:.1f}, worst {:.1f}; BSON mean {:.1f}, worst {:.1f}".format(peer, *figures))
    if needs and any(got < float(need) for got, need in zip(figures, needs.split(","))):
        raise SystemExit(1)


def main(queries: list[Query]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder written by make-data")
    parser.add_argument("binary", nargs="?", type=lambda p: str(Path(p).resolve()), help="dumpq; leave out to time the peers alone")
    parser.add_argument("--only", help="query names, separated by commas")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--need", help="exit 1 below these ratios: JSON_MEAN,JSON_WORST,BSON_MEAN,BSON_WORST")
    args = parser.parse_args()
    os.chdir(args.data)
    ratios: dict[str, list[float]] = {"json": [], "bson": []}
    print(f"{'seconds':16}" + "".join(f"{name:>11}" for name in ("duckdb", "clickhouse", "polars", "dumpq json", "dumpq bson")))
    with tempfile.TemporaryDirectory() as scratch, chdb.connect() as session:
        for query in queries:
            if args.only and query.name not in args.only.split(","):
                continue
            times = race(query, args.binary, session, args.runs, Path(scratch, "out.json"))
            best = min(seconds for name, seconds in times.items() if name not in ratios)
            line = f"{query.name:16}" + "".join(f"{seconds:11.3f}" for seconds in times.values())
            for form in ratios.keys() & times.keys():
                ratios[form].append(best / times[form])
            print(line + "".join(f"   {form} {r[-1]:.1f}x" for form, r in ratios.items() if r), flush=True)
    if args.binary:
        summarise(ratios, "the best peer", args.need)

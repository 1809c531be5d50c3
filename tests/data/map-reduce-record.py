"""Asks a mongod for the answer to each job in map-reduce-jobs.jsonl, and writes it there.

usage: map-reduce-record.py PORT        needs: pip install pymongo
"""

import json
import sys
import uuid
from pathlib import Path
from typing import Any

import pymongo

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "cases"))
from record import compact, native


def lines(name: str) -> list[Any]:
    return [json.loads(line) for line in (HERE / name).read_text(encoding="utf-8").splitlines()]


def answer(db: Any, case: dict[str, Any]) -> list[Any]:
    db.result.drop()
    if "existing" in case:
        db.result.insert_many(native(case["existing"]))
    reply = db.command("mapReduce", "orders", **{"out": {"inline": 1}, **native(case["job"])})
    return sorted(compact(reply.get("results", list(db.result.find()))), key=json.dumps)


def main(port: str) -> None:
    client: Any = pymongo.MongoClient("127.0.0.1", int(port))
    db = client[f"jobs_{uuid.uuid4().hex}"]
    try:
        db.orders.insert_many(native(lines("map-reduce-orders.json")))
        cases = [case | {"expect": answer(db, case)} for case in lines("map-reduce-jobs.jsonl")]
    finally:
        client.drop_database(db.name)
    text = "".join(json.dumps(case, ensure_ascii=False, separators=(",", ":")) + "\n" for case in cases)
    (HERE / "map-reduce-jobs.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])

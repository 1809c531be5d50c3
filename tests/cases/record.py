"""Asks a mongod for the answer to each case in a file, and writes it there.

usage: record.py PORT FILE.jsonl        needs: pip install pymongo

Where mongod refuses, fill in `refused` with a part of dumpq's message. It is kept from then on.
"""

import json
import math
import sys
import uuid
from pathlib import Path
from typing import Any

import pymongo
from bson import json_util
from bson.codec_options import CodecOptions, DatetimeConversion

DATES = DatetimeConversion.DATETIME_MS
CANONICAL = json_util.CANONICAL_JSON_OPTIONS.with_options(datetime_conversion=DATES)


def native(value: Any) -> Any:
    """Extended JSON as BSON values. `$regex` stays the query operator."""

    def convert(pairs: list[tuple[str, Any]]) -> Any:
        return dict(pairs) if "$regex" in dict(pairs) else json_util.object_pairs_hook(pairs, CANONICAL)

    return json.loads(json.dumps(value), object_pairs_hook=convert)


def compact(value: Any) -> Any:
    """Canonical Extended JSON, with bare numbers wherever they read back as the same type."""

    def unwrap(document: dict[str, Any]) -> Any:
        if list(document) == ["$numberInt"]:
            return int(document["$numberInt"])
        if list(document) == ["$numberDouble"] and math.isfinite(float(document["$numberDouble"])):
            return float(document["$numberDouble"])
        return document

    return json.loads(json_util.dumps(value, json_options=CANONICAL), object_hook=unwrap)


def answer(db: Any, case: dict[str, Any]) -> dict[str, Any]:
    for name, documents in {"input": case.get("input", []), **case.get("others", {})}.items():
        db[name].delete_many({})
        if documents:
            db[name].insert_many(native(documents))
    if "indexes" in case:
        db.command("createIndexes", "input", indexes=native(case["indexes"]))
    options = {key: native(case[key]) for key in ("let", "collation") if key in case}
    pipeline = native(case["pipeline"])
    # Where the answer depends on the server's plan, this gives that of the stages as written, on whole documents.
    if case.get("unoptimised"):
        fence: dict[str, object] = {"$_internalInhibitOptimization": {}}
        pipeline = [stage for written in pipeline for stage in (fence, written)]
    # The server gives every stored document an _id, and dumpq does not.
    if any("_id" not in document for document in case.get("input", [])):
        pipeline = [{"$unset": "_id"}, *pipeline]
    try:
        return {"expect": compact(list((db["input"] if "input" in case else db).aggregate(pipeline, **options)))}
    except pymongo.errors.OperationFailure as error:
        print(f"{case['name']}: refused: {error.details and error.details['errmsg']}", file=sys.stderr)
        return {"refused": case.get("refused", "")}
    finally:
        if "indexes" in case:
            db["input"].drop()


def question(case: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in case.items() if key not in ("expect", "refused")}


def main(port: str, file: str) -> None:
    client: Any = pymongo.MongoClient("127.0.0.1", int(port))
    db = client.get_database(f"cases_{uuid.uuid4().hex}", CodecOptions(datetime_conversion=DATES))
    cases = [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines() if line.strip()]
    try:
        lines = [json.dumps(question(case) | answer(db, case), ensure_ascii=False, separators=(",", ":")) for case in cases]
    finally:
        client.drop_database(db.name)
    Path(file).write_text("".join(line + "\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])

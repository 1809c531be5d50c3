"""Records what mongod makes of each case in cases.jsonl: record_writes.py PORT

A case runs `stage` on `input`, with the collection `target` holding `target` under `options` and `indexes`.
`expect` is what that collection holds afterwards, with "generated" for an _id that the server made up.
"""

import sys
from pathlib import Path
from typing import Any

from bson import ObjectId, json_util
from pymongo import MongoClient
from pymongo.errors import OperationFailure


def record(db, case):
    db.client.drop_database(db)
    db.create_collection("target", **case.get("options", {}))
    if "indexes" in case:
        db.command("createIndexes", "target", indexes=case["indexes"])
    if "target" in case:
        db.target.insert_many(case["target"], bypass_document_validation=True)
    try:
        db.aggregate([{"$documents": {"$literal": case["input"]}}, case["stage"]], collation=case.get("collation"))
    except OperationFailure:
        return {"refused": True}
    hide = lambda found: found | {"_id": "generated"} if isinstance(found["_id"], ObjectId) else found
    return {"expect": [hide(found) for found in db.target.find()]}


db: Any = MongoClient("127.0.0.1", int(sys.argv[1])).dumpq_write
path = Path(__file__).with_name("cases.jsonl")
cases = [json_util.loads(line) for line in path.read_text().splitlines()]
cases = [{key: value for key, value in case.items() if key not in ("expect", "refused")} for case in cases]
path.write_text("".join(json_util.dumps(case | record(db, case)) + "\n" for case in cases))
db.client.drop_database(db)

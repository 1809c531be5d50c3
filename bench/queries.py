"""The benchmark: each pipeline beside the same question put to DuckDB, ClickHouse and Polars.

Peers get their best case: only the columns they need, with types spelled out.
`check` names the columns on which every engine's answer must agree.
"""

from typing import Any

import polars as pl
from harness import Query, clickhouse, duckdb, ndjson
from polars import col

CREATED = {"kind": "commit", "commit.operation": "create"}
D_EVENTS = duckdb("events", "did: 'VARCHAR', time_us: 'BIGINT', kind: 'VARCHAR', commit: 'STRUCT(operation VARCHAR, collection VARCHAR)'")
C_EVENTS = clickhouse("events", "did String, time_us Int64, kind String, commit Tuple(operation String, collection Nullable(String))")
WHERE_CREATED = "WHERE kind = 'commit' AND commit.operation = 'create'"
D_ITEMS, C_ITEMS = "items: 'STRUCT(sku VARCHAR, qty INT, price DOUBLE)[]'", "items Array(Tuple(sku String, qty Int32, price Float64))"
P_ITEMS = pl.List(pl.Struct({"sku": pl.String, "qty": pl.Int32, "price": pl.Float64}))
D_ORDERS = duckdb("orders", f"""_id: 'STRUCT("$oid" VARCHAR)', customer: 'INT', placed: 'STRUCT("$date" VARCHAR)', status: 'VARCHAR',
    ship: 'STRUCT(country VARCHAR, city VARCHAR, zip VARCHAR, express BOOLEAN)', {D_ITEMS}, total: 'DOUBLE', tags: 'VARCHAR[]', note: 'VARCHAR'""")
C_ORDERS = clickhouse("orders", f"""_id Tuple(`$oid` String), customer Int32, placed Tuple(`$date` String), status String,
    ship Tuple(country String, city String, zip String, express Bool), {C_ITEMS}, total Float64, tags Array(String), note Nullable(String)""")


def created_events() -> pl.LazyFrame:
    commit = pl.Struct({"operation": pl.String, "collection": pl.String})
    events = ndjson("events", did=pl.String, time_us=pl.Int64, kind=pl.String, commit=commit).unnest("commit")
    return events.filter(col("kind") == "commit", col("operation") == "create")


def orders() -> pl.LazyFrame:
    ship = pl.Struct({"country": pl.String, "city": pl.String, "zip": pl.String, "express": pl.Boolean})
    return ndjson("orders", _id=pl.Struct({"$oid": pl.String}), customer=pl.Int32, placed=pl.Struct({"$date": pl.String}),
                  status=pl.String, ship=ship, items=P_ITEMS, total=pl.Float64, tags=pl.List(pl.String), note=pl.String)


def both(sql: str) -> dict[str, Any]:
    """One statement for the two SQL engines."""
    return {"duckdb": sql.format(orders=D_ORDERS, events=D_EVENTS), "clickhouse": sql.format(orders=C_ORDERS, events=C_EVENTS)}


QUERIES = [
    Query("count-by", "events", ["_id", "n"],
          [{"$group": {"_id": "$commit.collection", "n": {"$sum": 1}}}, {"$sort": {"n": -1, "_id": 1}}],
          **both("SELECT commit.collection AS _id, count(*) AS n FROM {events} GROUP BY 1 ORDER BY n DESC, 1 NULLS FIRST"),
          polars=lambda: ndjson("events", commit=pl.Struct({"collection": pl.String})).group_by(_id=col("commit").struct["collection"]).agg(n=pl.len()).sort("n", "_id", descending=[True, False])),
    Query("count-distinct", "events", ["_id", "n", "users"],
          [{"$match": CREATED}, {"$group": {"_id": "$commit.collection", "n": {"$sum": 1}, "users": {"$addToSet": "$did"}}},
           {"$project": {"n": 1, "users": {"$size": "$users"}}}, {"$sort": {"_id": 1}}],
          **both(f"SELECT commit.collection AS _id, count(*) AS n, count(DISTINCT did) AS users FROM {{events}} {WHERE_CREATED} GROUP BY 1 ORDER BY 1"),
          polars=lambda: created_events().group_by(_id="collection").agg(n=pl.len(), users=col("did").n_unique()).sort("_id")),
    Query("by-hour", "events", ["event", "hour", "n"],
          [{"$match": {**CREATED, "commit.collection": {"$in": ["feed.post", "feed.repost", "feed.like"]}}},
           {"$project": {"event": "$commit.collection", "hour": {"$hour": {"$toDate": {"$divide": ["$time_us", 1000]}}}}},
           {"$group": {"_id": {"event": "$event", "hour": "$hour"}, "n": {"$sum": 1}}},
           {"$project": {"_id": 0, "event": "$_id.event", "hour": "$_id.hour", "n": 1}}, {"$sort": {"hour": 1, "event": 1}}],
          duckdb=f"SELECT commit.collection AS event, hour(make_timestamp(time_us)) AS hour, count(*) AS n FROM {D_EVENTS} {WHERE_CREATED} AND event IN ('feed.post', 'feed.repost', 'feed.like') GROUP BY 1, 2 ORDER BY 2, 1",
          clickhouse=f"SELECT commit.collection AS event, toHour(fromUnixTimestamp64Micro(time_us, 'UTC')) AS hour, count(*) AS n FROM {C_EVENTS} {WHERE_CREATED} AND event IN ('feed.post', 'feed.repost', 'feed.like') GROUP BY 1, 2 ORDER BY 2, 1",
          polars=lambda: created_events().filter(col("collection").is_in(["feed.post", "feed.repost", "feed.like"])).group_by(event="collection", hour=col("time_us").cast(pl.Datetime("us")).dt.hour()).agg(n=pl.len()).sort("hour", "event")),
    Query("longest-span", "events", ["_id", "span"],
          [{"$match": {**CREATED, "commit.collection": "feed.post"}},
           {"$group": {"_id": "$did", "first": {"$min": "$time_us"}, "last": {"$max": "$time_us"}}},
           {"$project": {"span": {"$subtract": ["$last", "$first"]}}}, {"$sort": {"span": -1, "_id": 1}}, {"$limit": 3}],
          **both(f"SELECT did AS _id, max(time_us) - min(time_us) AS span FROM {{events}} {WHERE_CREATED} AND commit.collection = 'feed.post' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3"),
          polars=lambda: created_events().filter(col("collection") == "feed.post").group_by(_id="did").agg(span=col("time_us").max() - col("time_us").min()).sort("span", "_id", descending=[True, False]).head(3)),
    Query("grep", "orders", ["customer", "total"],
          [{"$match": {"status": "cancelled", "total": {"$gt": 4000}}}],
          **both("SELECT * FROM {orders} WHERE status = 'cancelled' AND total > 4000"),
          polars=lambda: orders().filter(col("status") == "cancelled", col("total") > 4000), ordered=False),
    Query("regex", "orders", ["n"],
          [{"$match": {"note": {"$regex": "urgent.*refund", "$options": "i"}}}, {"$count": "n"}],
          duckdb=f"SELECT count(*) AS n FROM {D_ORDERS} WHERE regexp_matches(note, '(?i)urgent.*refund')",
          clickhouse=f"SELECT count(*) AS n FROM {C_ORDERS} WHERE match(note, '(?i-s)urgent.*refund')",
          polars=lambda: ndjson("orders", note=pl.String).filter(col("note").str.contains("(?i)urgent.*refund")).select(n=pl.len())),
    Query("top-k", "orders", ["customer", "total"],
          [{"$sort": {"total": -1, "customer": 1}}, {"$limit": 10}, {"$project": {"_id": 0, "customer": 1, "total": 1}}],
          **both("SELECT customer, total FROM {orders} ORDER BY total DESC, customer LIMIT 10"),
          polars=lambda: ndjson("orders", customer=pl.Int32, total=pl.Float64).sort("total", "customer", descending=[True, False]).head(10)),
    Query("unwind", "orders", ["_id", "revenue"],
          [{"$unwind": "$items"}, {"$group": {"_id": "$items.sku", "revenue": {"$sum": {"$multiply": ["$items.qty", "$items.price"]}}}},
           {"$sort": {"revenue": -1}}, {"$limit": 10}],
          duckdb=f"SELECT i.sku AS _id, sum(i.qty * i.price) AS revenue FROM (SELECT unnest(items) AS i FROM {D_ORDERS}) GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
          clickhouse=f"SELECT i.sku AS _id, sum(i.qty * i.price) AS revenue FROM {clickhouse('orders', C_ITEMS)} ARRAY JOIN items AS i GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
          polars=lambda: ndjson("orders", items=P_ITEMS).explode("items").unnest("items").group_by(_id="sku").agg(revenue=(col("qty") * col("price")).sum()).sort("revenue", descending=True).head(10)),
    Query("many-groups", "orders", ["_id", "n", "spent", "mean"],
          [{"$group": {"_id": "$customer", "n": {"$sum": 1}, "spent": {"$sum": "$total"}, "mean": {"$avg": "$total"}}}],
          duckdb=f"SELECT customer AS _id, count(*) AS n, sum(total) AS spent, avg(total) AS mean FROM {D_ORDERS} GROUP BY customer",
          clickhouse=f"SELECT customer AS _id, count(*) AS n, sum(total) AS spent, avg(total) AS mean FROM {clickhouse('orders', 'customer Int32, total Float64')} GROUP BY 1",
          polars=lambda: ndjson("orders", customer=pl.Int32, total=pl.Float64).group_by(_id="customer").agg(n=pl.len(), spent=col("total").sum(), mean=col("total").mean()), ordered=False),
    Query("reshape", "orders", ["customer", "place", "lines", "gross"],
          [{"$project": {"_id": 0, "customer": 1, "place": {"$concat": ["$ship.city", ", ", "$ship.country"]}, "lines": {"$size": "$items"}, "gross": {"$multiply": ["$total", 1.25]}}}],
          **both("SELECT customer, concat(ship.city, ', ', ship.country) AS place, length(items) AS lines, total * 1.25 AS gross FROM {orders}"),
          polars=lambda: orders().select("customer", place=col("ship").struct["city"] + ", " + col("ship").struct["country"], lines=col("items").list.len(), gross=col("total") * 1.25), ordered=False),
    Query("sort-all", "orders", ["total", "customer"],
          [{"$sort": {"total": 1, "customer": 1}}],
          **both("SELECT * FROM {orders} ORDER BY total, customer"),
          polars=lambda: orders().sort("total", "customer")),
    Query("lookup", "orders", ["tier", "spent"],
          [{"$lookup": {"from": "customers", "localField": "customer", "foreignField": "_id", "as": "who"}}, {"$unwind": "$who"},
           {"$group": {"_id": "$who.tier", "spent": {"$sum": "$total"}}}, {"$project": {"_id": 0, "tier": "$_id", "spent": 1}}, {"$sort": {"tier": 1}}],
          duckdb=f"""SELECT tier, sum(total) AS spent FROM {D_ORDERS} o JOIN {duckdb('customers', "_id: 'INT', tier: 'VARCHAR'")} c ON o.customer = c._id GROUP BY 1 ORDER BY 1""",
          clickhouse=f"SELECT tier, sum(total) AS spent FROM {clickhouse('orders', 'customer Int32, total Float64')} o JOIN {clickhouse('customers', '_id Int32, tier String')} c ON o.customer = c._id GROUP BY 1 ORDER BY 1",
          polars=lambda: ndjson("orders", customer=pl.Int32, total=pl.Float64).join(ndjson("customers", _id=pl.Int32, tier=pl.String), left_on="customer", right_on="_id").group_by("tier").agg(spent=col("total").sum()).sort("tier")),
    Query("window", "orders", ["n"],
          [{"$setWindowFields": {"partitionBy": "$customer", "sortBy": {"total": -1}, "output": {"place": {"$rank": {}}}}},
           {"$match": {"place": {"$lte": 2}}}, {"$count": "n"}],
          **both("SELECT count(*) AS n FROM (SELECT rank() OVER (PARTITION BY customer ORDER BY total DESC) AS place FROM {orders}) WHERE place <= 2"),
          polars=lambda: ndjson("orders", customer=pl.Int32, total=pl.Float64).filter(col("total").rank("min", descending=True).over("customer") <= 2).select(n=pl.len())),
]

"""The sweep's questions about the orders: every stage and operator family, with DuckDB's SQL where it can do the same.

In the SQL, `orders` and `customers` stand for the NDJSON files. An operator's values are folded into a maximum or a
count, so that it runs on every document and printing costs nothing.
"""

from typing import NamedTuple


class Operation(NamedTuple):
    pipeline: str
    sql: str | None = None


def query(test: str, sql: str | None = None) -> Operation:
    return Operation("{$match: " + test + "}, {$count: 'n'}", sql and f"SELECT count(*) FROM orders WHERE {sql}")


def expression(value: str, sql: str | None = None) -> Operation:
    return Operation("{$group: {_id: null, v: {$max: " + value + "}}}", sql and f"SELECT max({sql}) FROM orders")


def accumulator(value: str, sql: str | None = None) -> Operation:
    return Operation("{$group: {_id: '$ship.city', v: " + value + "}}", sql and f"SELECT ship.city, {sql} FROM orders GROUP BY 1")


def window(value: str, sql: str | None = None, frame: str = "") -> Operation:
    stage = "{$setWindowFields: {partitionBy: '$ship.country', sortBy: {total: 1}, output: {w: " + value + "}}}"
    over = f"OVER (PARTITION BY ship.country ORDER BY total {frame})"
    return Operation(f"{stage}, {expression(repr('$w')).pipeline}", sql and f"SELECT max(w) FROM (SELECT {sql} {over} AS w FROM orders)")


PLACED = 'placed."$date"::TIMESTAMP'
PRICES = "[i.price FOR i IN items]"
POINT = "{$project: {at: [{$divide: ['$total', 100]}, {$mod: ['$customer', 80]}]}}, "
SQUARE = "{$geometry: {type: 'Polygon', coordinates: [[[0, 0], [20, 0], [20, 40], [0, 40], [0, 0]]]}}"
JOIN = "from: 'customers', localField: 'customer', foreignField: '_id', as: 'who'"
NEARBY, NEARBY_SQL = "window: {documents: [-20, 0]}", "ROWS 20 PRECEDING"
SCAN = expression("'$total'", "total")

STAGES = {
    "count": Operation("{$count: 'n'}", "SELECT count(*) FROM orders"),
    "match": Operation("{$match: {status: 'paid'}}", "FROM orders WHERE status = 'paid'"),
    "skip-limit": Operation("{$skip: 1e9}, {$limit: 10}", "FROM orders LIMIT 10 OFFSET 1000000000"),
    "documents": Operation("{$count: 'n'}, {$unionWith: {pipeline: [{$documents: [{n: 0}]}]}}"),
    "project": Operation("{$project: {_id: 0, customer: 1, 'ship.city': 1}}", "SELECT customer, {city: ship.city} AS ship FROM orders"),
    "set": Operation("{$set: {gross: {$multiply: ['$total', 1.25]}}}", "SELECT *, total * 1.25 AS gross FROM orders"),
    "unset": Operation("{$unset: ['items', 'note']}", "SELECT * EXCLUDE (items, note) FROM orders"),
    "replaceWith": Operation("{$replaceWith: '$ship'}", "SELECT ship.* FROM orders"),
    "unwind": Operation("{$project: {customer: 1, items: 1}}, {$unwind: '$items'}", "SELECT _id, customer, unnest(items) AS items FROM orders"),
    "redact": Operation("{$redact: {$cond: [{$eq: ['$qty', 1]}, '$$PRUNE', '$$DESCEND']}}", "SELECT * REPLACE ([i FOR i IN items IF i.qty != 1] AS items) FROM orders"),
    "group": Operation("{$group: {_id: {c: '$customer', s: '$status'}, n: {$sum: 1}}}", "SELECT customer, status, count(*) FROM orders GROUP BY 1, 2"),
    "sortByCount": Operation("{$sortByCount: '$ship.city'}", "SELECT ship.city, count(*) FROM orders GROUP BY 1 ORDER BY 2 DESC"),
    "bucket": Operation("{$bucket: {groupBy: '$total', boundaries: [0, 100, 1000, 1e6]}}",
                        "SELECT CASE WHEN total < 100 THEN 0 WHEN total < 1000 THEN 100 ELSE 1000 END, count(*) FROM orders GROUP BY 1"),
    "bucketAuto": Operation("{$bucketAuto: {groupBy: '$total', buckets: 10}}",
                            "SELECT min(total), max(total), count(*) FROM (SELECT total, ntile(10) OVER (ORDER BY total) AS b FROM orders) GROUP BY b"),
    "sort": Operation("{$sort: {total: 1}}", "FROM orders ORDER BY total"),
    "sort-text": Operation("{$sort: {'ship.city': 1, note: -1}}, {$project: {_id: 0, customer: 1}}", "SELECT customer FROM orders ORDER BY ship.city, note DESC"),
    "sort-limit": Operation("{$sort: {placed: -1}}, {$limit: 100}", f"FROM orders ORDER BY {PLACED} DESC LIMIT 100"),
    "sort-first": Operation("{$sort: {placed: -1}}, {$group: {_id: '$customer', v: {$first: '$total'}}}", f"SELECT customer, arg_max(total, {PLACED}) FROM orders GROUP BY 1"),
    "sample": Operation("{$sample: {size: 100}}", "FROM orders USING SAMPLE 100"),
    "fill": Operation("{$fill: {sortBy: {placed: 1}, output: {note: {method: 'locf'}}}}, {$project: {_id: 0, note: 1}}",
                      f"SELECT last_value(note IGNORE NULLS) OVER (ORDER BY {PLACED}) AS note FROM orders"),
    "densify": Operation("{$project: {_id: 0, customer: 1}}, {$densify: {field: 'customer', range: {step: 1, bounds: 'full'}}}"),
    "lookup": Operation("{$project: {_id: 0, customer: 1}}, {$lookup: {" + JOIN + "}}", "SELECT customer, [c] AS who FROM orders LEFT JOIN customers c ON customer = c._id"),
    "lookup-pipeline": Operation("{$project: {_id: 0, customer: 1}}, {$lookup: {from: 'customers', let: {c: '$customer'}, as: 'who',"
                                 " pipeline: [{$match: {$expr: {$eq: ['$_id', '$$c']}}}, {$project: {_id: 0, tier: 1}}]}}",
                                 "SELECT customer, [{tier: tier}] AS who FROM orders LEFT JOIN customers c ON customer = c._id"),
    "graphLookup": Operation("{$project: {_id: 0, customer: 1}}, {$graphLookup: {from: 'customers', startWith: '$customer', connectFromField: '_id', connectToField: '_id', as: 'who'}}"),
    "unionWith": Operation("{$unionWith: 'orders'}, " + SCAN.pipeline, "SELECT max(total) FROM (SELECT total FROM orders UNION ALL SELECT total FROM orders)"),
    "facet": Operation("{$facet: {a: [{$sortByCount: '$status'}], b: [{$sortByCount: '$ship.country'}]}}", "SELECT histogram(status), histogram(ship.country) FROM orders"),
    "geoNear": Operation("{$geoNear: {near: [10, 10], key: 'at', spherical: true, distanceField: 'away'}}, {$limit: 100}"),
    "out": Operation("{$out: 'copy'}"),
    "merge": Operation("{$project: {seen: {$literal: true}}}, {$merge: 'orders'}"),
}

QUERY_OPERATORS = {
    "comparison": query("{total: {$gt: 100, $lte: 2000}, status: {$ne: 'paid'}}", "total > 100 AND total <= 2000 AND status != 'paid'"),
    "in": query(f"{{customer: {{$in: {list(range(0, 7000, 7))}}}}}", f"customer IN {tuple(range(0, 7000, 7))}"),
    "date": query("{placed: {$gte: ISODate('2025-01-01')}}", f"{PLACED} >= '2025-01-01'"),
    "logic": query("{$or: [{status: 'paid'}, {$nor: [{'ship.express': true}, {total: {$not: {$gt: 500}}}]}]}", "status = 'paid' OR NOT (ship.express OR NOT total > 500)"),
    "expr": query("{$expr: {$gt: ['$total', '$customer']}}", "total > customer"),
    "types": query("{note: {$exists: true}, total: {$type: 'double'}}", "note IS NOT NULL AND total IS NOT NULL"),
    "regex": query("{note: /gift.*(late|urgent)/}", "regexp_matches(note, 'gift.*(late|urgent)')"),
    "bits": query("{customer: {$bitsAnySet: 5, $mod: [3, 1]}}", "customer & 5 != 0 AND customer % 3 = 1"),
    "arrays": query("{tags: {$all: ['gift', 'late'], $size: 3}}", "list_has_all(tags, ['gift', 'late']) AND len(tags) = 3"),
    "elemMatch": query("{items: {$elemMatch: {qty: 5, price: {$gt: 250}}}}", "len([i FOR i IN items IF i.qty = 5 AND i.price > 250]) > 0"),
    "jsonSchema": query("{$jsonSchema: {required: ['status'], properties: {total: {maximum: 4000}, items: {items: {required: ['sku']}}}}}"),
    "geoWithin": Operation(POINT + query("{at: {$geoWithin: {$centerSphere: [[10, 10], 0.3]}}}").pipeline),
    "geoIntersects": Operation(POINT + query("{at: {$geoIntersects: " + SQUARE + "}}").pipeline),
}

EXPRESSIONS = {
    "logic": expression("{$switch: {branches: [{case: {$and: ['$ship.express', {$gt: ['$total', 900]}]}, then: 'a'}], default: {$ifNull: ['$note', 'b']}}}",
                        "CASE WHEN ship.express AND total > 900 THEN 'a' ELSE coalesce(note, 'b') END"),
    "arithmetic": expression("{$add: [{$multiply: ['$total', 1.2]}, {$sqrt: '$total'}, {$mod: ['$customer', 7]}]}", "total * 1.2 + sqrt(total) + customer % 7"),
    "round": expression("{$round: [{$divide: ['$total', 3]}, 2]}", "round_even(total / 3, 2)"),
    "decimal": expression("{$multiply: [{$toDecimal: '$total'}, NumberDecimal('1.19')]}", "total::DECIMAL(30, 4) * 1.19"),
    "trigonometry": expression("{$atan2: [{$sin: '$total'}, {$cos: '$customer'}]}", "atan2(sin(total), cos(customer))"),
    "bits": expression("{$bitXor: [{$bitAnd: ['$customer', 255]}, 9]}", "xor(customer & 255, 9)"),
    "hash": expression("{$hexHash: {input: '$ship.city', algorithm: 'md5'}}", "md5(ship.city)"),
    "vectors": expression("{$similarityCosine: ['$items.price', '$items.qty']}", f"list_cosine_similarity({PRICES}, [i.qty::DOUBLE FOR i IN items])"),
    "strings": expression("{$concat: [{$toUpper: '$status'}, {$substrCP: ['$ship.city', 2, 5]}, {$trim: {input: '$ship.zip', chars: '0'}}]}",
                          "upper(status) || substr(ship.city, 3, 5) || trim(ship.zip, '0')"),
    "split-replace": expression("{$split: [{$replaceAll: {input: '$note', find: 'gift', replacement: 'box'}}, ' ']}", "string_split(replace(note, 'gift', 'box'), ' ')"),
    "regexFind": expression("{$regexFind: {input: '$ship.city', regex: /(\\d+)$/}}", "regexp_extract(ship.city, '(\\d+)$', 1)"),
    "regexFindAll": expression("{$regexFindAll: {input: '$note', regex: /[a-z]+/}}", "regexp_extract_all(note, '[a-z]+')"),
    "date-parts": expression("{$add: [{$year: '$placed'}, {$isoWeek: '$placed'}]}", f"year({PLACED}) + week({PLACED})"),
    "date-zone": expression("{$hour: {date: '$placed', timezone: 'Europe/Paris'}}", "hour(timezone('Europe/Paris', placed.\"$date\"::TIMESTAMPTZ))"),
    "date-arithmetic": expression("{$dateTrunc: {date: {$dateAdd: {startDate: '$placed', unit: 'month', amount: 1}}, unit: 'day'}}", f"date_trunc('day', {PLACED} + INTERVAL 1 MONTH)"),
    "date-text": expression("{$dateFromString: {dateString: {$dateToString: {date: '$placed', format: '%Y-%m-%d %H:%M'}}}}", f"strftime({PLACED}, '%Y-%m-%d %H:%M')::TIMESTAMP"),
    "arrays": expression("{$slice: [{$reverseArray: {$concatArrays: ['$tags', '$items.sku']}}, 2]}", "list_reverse(tags || [i.sku FOR i IN items])[:2]"),
    "map-filter": expression("{$map: {input: {$filter: {input: '$items', cond: {$gt: ['$$this.qty', 1]}}}, in: {$multiply: ['$$this.qty', '$$this.price']}}}",
                             "[i.qty * i.price FOR i IN items IF i.qty > 1]"),
    "reduce": expression("{$reduce: {input: '$items', initialValue: 0, in: {$add: ['$$value', '$$this.price']}}}", f"list_reduce({PRICES}, lambda a, b: a + b)"),
    "sortArray": expression("{$sortArray: {input: '$items', sortBy: {sku: 1}}}", "list_sort(items)"),
    "summaries": expression("{$add: [{$avg: '$items.price'}, {$max: '$items.price'}]}", f"list_avg({PRICES}) + list_max({PRICES})"),
    "sets": expression("{$size: {$setIntersection: ['$tags', ['gift', 'late', 'blue']]}}", "len(list_intersect(tags, ['gift', 'late', 'blue']))"),
    "documents": expression("{$mergeObjects: ['$ship', {total: '$total'}]}", "struct_insert(ship, total := total)"),
    "objectToArray": expression("{$arrayToObject: {$objectToArray: '$ship'}}"),
    "types": expression("{$concat: [{$toString: '$total'}, {$toString: {$toInt: '$ship.zip'}}]}", "total::VARCHAR || ship.zip::INT::VARCHAR"),
    "bsonSize": expression("{$bsonSize: '$$ROOT'}"),
    "variables": expression("{$let: {vars: {t: '$total'}, in: {$add: ['$$t', '$$t']}}}", "total + total"),
}

ACCUMULATORS = {
    "avg": accumulator("{$avg: '$total'}", "avg(total)"),
    "stdDev": accumulator("{$stdDevSamp: '$total'}", "stddev_samp(total)"),
    "percentile": accumulator("{$percentile: {input: '$total', p: [0.5, 0.9], method: 'approximate'}}", "approx_quantile(total, [0.5, 0.9])"),
    "last": accumulator("{$last: '$status'}", "last(status)"),
    "maxN": accumulator("{$maxN: {input: '$total', n: 3}}", "max(total, 3)"),
    "topN": accumulator("{$topN: {sortBy: {total: -1}, output: '$customer', n: 3}}", "arg_max(customer, total, 3)"),
    "push": accumulator("{$push: '$customer'}", "list(customer)"),
    "addToSet": accumulator("{$addToSet: '$status'}", "list(DISTINCT status)"),
    "setUnion": accumulator("{$setUnion: '$tags'}", "list_distinct(flatten(list(tags)))"),
    "mergeObjects": accumulator("{$mergeObjects: '$ship'}"),
}

WINDOWS = {
    "rank": window("{$denseRank: {}}", "dense_rank()"),
    "shift": window("{$shift: {output: '$customer', by: -1}}", "lag(customer)"),
    "running-sum": window("{$sum: '$customer', window: {documents: ['unbounded', 'current']}}", "sum(customer)", "ROWS UNBOUNDED PRECEDING"),
    "range-avg": window("{$avg: '$customer', window: {range: [-10, 10]}}", "avg(customer)", "RANGE BETWEEN 10 PRECEDING AND 10 FOLLOWING"),
    "stdDev": window("{$stdDevPop: '$customer', " + NEARBY + "}", "stddev_pop(customer)", NEARBY_SQL),
    "median": window("{$median: {input: '$customer', method: 'approximate'}, " + NEARBY + "}", "quantile_disc(customer, 0.5)", NEARBY_SQL),
    "min": window("{$min: '$customer', " + NEARBY + "}", "min(customer)", NEARBY_SQL),
    "push": window("{$push: '$customer', " + NEARBY + "}", "list(customer)", NEARBY_SQL),
    "integral": window("{$integral: {input: '$customer'}, " + NEARBY + "}"),
    "expMovingAvg": window("{$expMovingAvg: {input: '$customer', N: 10}}"),
}

JAVASCRIPT = {
    "function": expression("{$function: {body: 'function(total) { return total * 2 }', args: ['$total'], lang: 'js'}}"),
    "where": Operation("db.orders.find({$where: 'this.total > 4000'})"),
    "accumulator": accumulator("{$accumulator: {init: 'function() { return 0 }', accumulate: 'function(sum, total) { return sum + total }',"
                               " accumulateArgs: ['$total'], merge: 'function(a, b) { return a + b }', lang: 'js'}}"),
}

FAMILIES = {"stage": STAGES, "query": QUERY_OPERATORS, "expr": EXPRESSIONS, "accumulator": ACCUMULATORS, "window": WINDOWS, "js": JAVASCRIPT}

COUNT_BY_STATUS = ["--map", "function() { emit(this.status, 1) }", "--reduce", "function(key, counts) { return Array.sum(counts) }"]

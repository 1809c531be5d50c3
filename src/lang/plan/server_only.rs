//! Stages and operators that only a running server can answer.

/// The names, and the rest of a sentence that starts with one of them.
const REASONS: &[(&[&str], &str)] = &[
    (&["$text"], "needs a server's text index; match words with $regex, as in {title: /\\bwar\\b/i}"),
    (
        &["$search", "$searchMeta", "$searchBeta"],
        "needs a server's search index; match words with $match and $regex, and count with $facet",
    ),
    (
        &["$vectorSearch"],
        "needs a server's vector index; for exact neighbours, $set a $similarityCosine, then $sort and $limit",
    ),
    (
        &["$rankFusion", "$scoreFusion", "$score", "$rerank"],
        "works on a server's search scores; combine results with $unionWith, then $group and $sort",
    ),
    (&["$collStats"], "reports on a server's storage; `dumpq ls` gives a dump's counts and sizes"),
    (&["$indexStats"], "reports how a server used its indexes; `dumpq ls` lists a dump's indexes"),
    (&["$listSearchIndexes"], "lists a server's search indexes, which a dump does not hold"),
    (&["$listCatalog", "$listClusterCatalog"], "lists a server's collections; `dumpq ls` lists a dump's"),
    (
        &["$changeStream", "$changeStreamSplitLargeEvent"],
        "watches a running server; read a dump's oplog with -c oplog, or a growing file with --follow",
    ),
    (
        &["$currentOp", "$listSessions", "$listLocalSessions", "$listCachedAndActiveUsers", "$operationMetrics"],
        "reports what a running server is doing, which a dump does not record",
    ),
    (
        &["$planCacheStats", "$queryStats", "$querySettings", "$listSampledQueries"],
        "reports on the queries that a server ran; --explain and --stats report on a run of dumpq",
    ),
    (
        &["$shardedDataDistribution"],
        "reports on a running cluster's shards; `dumpq ls` gives a dump's counts and sizes",
    ),
    (
        &["$encStrContains", "$encStrEndsWith", "$encStrNormalizedEq", "$encStrStartsWith"],
        "needs a server and the keys of Queryable Encryption; a dump holds only the encrypted bytes",
    ),
];

/// The rest of a sentence that starts with `name`: why it cannot work on a dump, and what does.
pub fn reason(name: &[u8]) -> Option<&'static str> {
    if name.starts_with(b"$_internal") {
        return Some("is internal to MongoDB's server");
    }
    REASONS.iter().find(|(names, _)| names.iter().any(|known| known.as_bytes() == name)).map(|(_, reason)| *reason)
}

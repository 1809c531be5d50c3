//! `$$SOURCE` is the current document's, or an error.

use crate::support::Scratch;

const STRATEGIES: [&[&str]; 3] = [&[], &["--no-optimize"], &["--task-size=1", "--memory=1", "--threads=3"]];

/// Two tenants, each with two orders and two users that have the same ids in both.
fn tenants() -> Scratch {
    let scratch = Scratch::default();
    for db in ["a", "b"] {
        for collection in ["orders", "users"] {
            let documents = [1, 2].map(|id| bson::doc! {"_id": id, "home": db}.to_vec().unwrap()).concat();
            scratch.write(&format!("dump/{db}/{collection}.bson"), documents);
            scratch.write(&format!("dump/{db}/{collection}.metadata.json"), "{}");
        }
    }
    scratch.write(
        "dump/a/sorted.metadata.json",
        r#"{"options": {"viewOn": "users", "pipeline": [{"$sort": {"_id": 1}}]}}"#,
    );
    scratch
}

/// A pipeline on every tenant's orders, and the `x` of its results.
const ANSWERS: &[(&str, &str)] = &[
    (
        "{$lookup: {from: 'users', localField: '_id', foreignField: '_id', let: {db: '$$SOURCE.db'},
          pipeline: [{$match: {$expr: {$eq: ['$$SOURCE.db', '$$db']}}}], as: 'u'}}, {$unwind: '$u'}, {$set: {x: '$u.home'}}",
        "a a b b",
    ),
    (
        "{$limit: 1}, {$lookup: {from: 'users', pipeline: [{$match: {$expr: {$eq: ['$home', '$$SOURCE.db']}}}], as: 'u'}},
         {$set: {x: {$size: '$u'}}}",
        "4",
    ),
    (
        "{$sort: {_id: 1}}, {$limit: 1}, {$lookup: {from: 'users', let: {id: '$_id'}, as: 'u', pipeline: [
          {$match: {$expr: {$gte: ['$_id', '$$id']}}}, {$skip: 1}, {$set: {at: '$$SOURCE.db'}}]}},
         {$unwind: '$u'}, {$set: {x: '$u.at'}}",
        "a b b",
    ),
    (
        "{$limit: 1}, {$lookup: {from: 'users', pipeline: [{$group: {_id: '$$SOURCE.collection'}}], as: 'u'}},
         {$unwind: '$u'}, {$set: {x: {$concat: ['$u._id', '/', '$$SOURCE.collection']}}}",
        "users/orders",
    ),
    (
        "{$limit: 1}, {$graphLookup: {from: 'users', startWith: 1, connectFromField: 'n', connectToField: '_id', as: 'u',
          restrictSearchWithMatch: {$expr: {$eq: ['$$SOURCE.db', 'b']}}}}, {$unwind: '$u'}, {$set: {x: '$u.home'}}",
        "b",
    ),
    (
        "{$unionWith: 'users'}, {$match: {_id: 1}}, {$set: {x: {$concat: ['$$SOURCE.db', '.', '$$SOURCE.collection']}}}",
        "a.orders b.orders a.users b.users",
    ),
    ("{$count: 'x'}, {$unionWith: {coll: 'users', pipeline: [{$set: {x: '$$SOURCE.db'}}]}}", "4 a a b b"),
    (
        "{$facet: {f: [{$skip: 1}, {$unionWith: 'users'}, {$set: {x: '$$SOURCE.db'}}]}}, {$unwind: '$f'}, {$replaceWith: '$f'}",
        "a b b a a b b",
    ),
];

#[test]
fn is_the_current_documents() {
    let scratch = tenants();
    for (pipeline, expected) in ANSWERS {
        let pipeline = format!("{pipeline}, {{$project: {{_id: 0, x: 1}}}}");
        for flags in STRATEGIES {
            let printed =
                scratch.run(&[&[&pipeline, "-d*", "-corders", "dump", "--format=raw"], flags].concat()).text();
            assert_eq!(Vec::from_iter(printed.lines()).join(" "), *expected, "{pipeline} {flags:?}");
        }
    }
}

/// With the exit code: 2 where it is known before the run.
const REFUSALS: &[(&str, i32)] = &[
    ("{$sort: {_id: 1}}, {$facet: {f: [{$set: {x: '$$SOURCE'}}]}}", 2),
    ("{$facet: {f: []}}, {$set: {x: '$$SOURCE'}}", 2),
    ("{$unionWith: {coll: 'users', pipeline: [{$sort: {_id: 1}}]}}, {$set: {x: '$$SOURCE'}}", 2),
    ("{$unionWith: {pipeline: [{$documents: [{}]}]}}, {$set: {x: '$$SOURCE'}}", 2),
    ("{$unionWith: 'sorted'}, {$set: {x: '$$SOURCE'}}", 2),
    ("{$lookup: {from: 'sorted', pipeline: [{$set: {x: '$$SOURCE'}}], as: 'u'}}", 2),
    ("{$lookup: {pipeline: [{$documents: [{x: '$$SOURCE'}]}], as: 'u'}}", 2),
    ("{$bucketAuto: {groupBy: '$_id', buckets: 1, output: {x: {$first: '$$SOURCE'}}}}", 1),
    ("{$fill: {sortBy: {_id: 1}, output: {a: {method: 'locf'}, x: {value: '$$SOURCE'}}}}", 1),
    (
        "{$lookup: {from: 'users', localField: '_id', foreignField: '_id', let: {db: '$$SOURCE.db'}, as: 'u',
          pipeline: [{$bucketAuto: {groupBy: '$_id', buckets: 1, output: {x: {$first: '$$SOURCE'}}}}]}}",
        1,
    ),
];

#[test]
fn is_an_error_where_it_is_not_known() {
    let scratch = tenants();
    for (pipeline, code) in REFUSALS {
        scratch.run(&[pipeline, "-da", "-corders", "dump"]).fails(*code, &["$$SOURCE is gone once"]);
    }
}

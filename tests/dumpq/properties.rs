//! Whatever the format, the threads, the size of tasks, the memory and the planner, the answer is the same.

use bson::{Bson, Document};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{Run, Scratch, seeded};

const NAMES: &[&str] = &["a", "b", "c"];
const PATHS: &[&str] = &["a", "b", "c", "a.b", "b.a", "c.c", "a.0"];

/// `P`, `Q` and `V` stand for two paths and a value.
const STAGES: &[&str] = &[
    "{$match: {'P': V}}",
    "{$match: {'P': {$gte: V}, 'Q': {$ne: null}}}",
    "{$match: {$or: [{'P': {$exists: false}}, {'Q': {$size: 2}}]}}",
    "{$match: {$expr: {$lt: ['$P', '$Q']}}}",
    "{$project: {'P': 1}}",
    "{$project: {'P': 0}}",
    "{$project: {a: '$P', b: {$type: '$Q'}, c: 1}}",
    "{$set: {'P': '$Q'}}",
    "{$set: {'P': {$literal: V}}}",
    "{$replaceWith: {a: '$P', c: ['$Q']}}",
    "{$unwind: '$P'}",
    "{$unwind: {path: '$P', preserveNullAndEmptyArrays: true, includeArrayIndex: 'c'}}",
    "{$sort: {'P': 1}}",
    "{$sort: {'P': -1, _id: 1}}",
    "{$skip: 3}",
    "{$limit: 7}",
    "{$group: {_id: '$P', a: {$sum: '$Q'}, b: {$push: '$Q'}, c: {$first: '$$ROOT'}}}",
    "{$group: {_id: {a: '$P'}, a: {$max: '$Q'}, b: {$addToSet: '$Q'}, c: {$last: '$a'}}}",
    "{$group: {_id: '$_id', a: {$avg: '$P'}, b: {$stdDevPop: '$Q'}}}",
    "{$group: {_id: '$P', a: {$first: '$Q'}}}",
    "{$sort: {'Q': -1}}, {$group: {_id: '$P', a: {$last: '$a'}, b: {$sum: 1}, c: {$first: '$$ROOT'}}}",
    "{$sort: {'P': 1}}, {$limit: 2}",
    "{$sortByCount: '$P'}",
    "{$count: 'a'}",
    "{$lookup: {from: 'input', localField: 'P', foreignField: 'Q', as: 'b'}}, {$limit: 20}",
    "{$lookup: {from: 'input', localField: 'P', foreignField: '_id', as: 'b'}}, {$unwind: '$b'}",
    "{$lookup: {from: 'input', let: {x: '$P'}, pipeline: [{$match: {$expr: {$eq: ['$Q', '$$x']}}}, {$limit: 2}], as: 'c'}}",
    "{$lookup: {from: 'input', let: {x: '$P'}, pipeline: [{$match: {$expr: {$and: [{$isArray: '$$x'}, {$in: ['$Q', '$$x']}]}}}, {$limit: 2}], as: 'c'}}",
    "{$unionWith: {coll: 'input', pipeline: [{$skip: 20}]}}",
    "{$facet: {a: [{$limit: 2}], b: [{$sortByCount: '$P'}]}}",
    "{$setWindowFields: {partitionBy: {$type: '$P'}, sortBy: {_id: 1}, output: {c: {$sum: '$Q', window: {documents: [-1, 1]}}}}}",
];

fn scalar() -> impl Strategy<Value = Bson> {
    prop_oneof![
        3 => (0..4).prop_map(Bson::Int32),
        1 => (0..4i64).prop_map(Bson::Int64),
        2 => select(&[0.1, 1.0, -0.0, 1e17, -1e17, 1e-30, 2.5][..]).prop_map(Bson::Double),
        1 => select(&["1", "0.1", "1E+40"][..]).prop_map(|text| Bson::Decimal128(text.parse().unwrap())),
        2 => select(&["", "x", "é\n\"", "x\0y"][..]).prop_map(Bson::from),
        1 => (0..2i64).prop_map(|millis| Bson::DateTime(bson::DateTime::from_millis(millis))),
        1 => Just(Bson::Null),
    ]
}

fn fields(value: impl Strategy<Value = Bson>) -> impl Strategy<Value = Document> {
    vec((select(NAMES).prop_map(str::to_owned), value), 0..5).prop_map(Document::from_iter)
}

pub fn document() -> impl Strategy<Value = Document> {
    fields(scalar().prop_recursive(2, 8, 3, |inner| {
        prop_oneof![vec(inner.clone(), 0..3).prop_map(Bson::Array), fields(inner).prop_map(Bson::Document)]
    }))
}

fn stage() -> impl Strategy<Value = String> {
    (select(STAGES), select(PATHS), select(PATHS), scalar()).prop_map(|(stage, p, q, value)| {
        let stage = stage.replace("P'", &format!("{p}'")).replace("Q'", &format!("{q}'"));
        stage.replace(": V", &format!(": {}", value.into_canonical_extjson()))
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn strategies_agree(documents in vec(document(), 0..40), stages in vec(stage(), 1..5)) {
        let (scratch, pipeline) = (Scratch::default(), stages.join(", "));
        let documents = (0..).zip(documents).map(|(id, fields)| Document::from_iter([("_id".into(), Bson::Int32(id))].into_iter().chain(fields)));
        let documents: Vec<_> = documents.collect();
        let bson: Vec<_> = documents.iter().flat_map(|document| document.to_vec().unwrap()).collect();
        let json: Vec<_> = documents.into_iter().map(|document| Bson::from(document).into_canonical_extjson()).collect();
        let lines: String = json.iter().map(|document| format!("{document}\n")).collect();
        scratch.write("bson/input.bson", &bson).write("json/input.json", &lines);
        scratch.write("array/input.json", serde_json::to_string_pretty(&json).unwrap());

        let run = |flags: &[&str], input: &[u8]| scratch.pipe(&[&["--format=canonical", &pipeline], flags].concat(), input);
        let plain = run(&["--no-optimize", "-j1", "bson/input.bson"], b"");
        prop_assert!(matches!(plain.code, Some(0..=2)), "{plain:?}");
        // The planner may spare a run an error.
        prop_assume!(plain.code == Some(0));
        for (flags, input) in [
            (&["bson/input.bson"][..], &b""[..]),
            (&["json/input.json"], b""),
            (&["bson/input.bson", "-j3", "--task-size=1", "--memory=1"], b""),
            (&["array/input.json", "-j3", "--task-size=200", "--memory=4K"], b""),
            (&["--from=input=json/input.json", "--task-size=90"], lines.as_bytes()),
            (&["--from=input=bson/input.bson", "--task-size=90"], &bson),
        ] {
            // A hint on standard error may be worded differently.
            let Run { code, stdout, stderr } = run(flags, input);
            prop_assert_eq!((code, &stdout), (plain.code, &plain.stdout), "{} with {:?}: {}", pipeline, flags, stderr);
        }
    }
}

//! What `find` has and pipelines do not, and joins on views. A mongod gave the answers.

use crate::support::{Run, Scratch};

const DOCUMENTS: &str = r#"
{"_id": 1, "n": [1, 2, 3, 4], "v": [{"k": "a", "q": 1}, {"k": "b", "q": 5}, {"k": "c", "q": 9}], "o": {"n": [5, 6, 7]}, "at": [3, 4]}
{"_id": 2, "n": 7, "v": [{"k": "a", "q": 2}], "at": [1, 0]}
"#;

fn find(arguments: &str) -> Run {
    let (scratch, statement) = (Scratch::default(), format!("db.f.find({arguments})"));
    let run = scratch.write("f.json", DOCUMENTS).run(&[&statement, "f.json"]);
    assert_eq!(run, scratch.run(&[&statement, "f.json", "--no-optimize"]));
    run
}

#[track_caller]
fn finds(arguments: &str, expected: &[&str]) {
    assert_eq!(Vec::from_iter(find(arguments).text().lines()), expected);
}

#[test]
fn slice_cuts_arrays_in_either_kind_of_projection() {
    finds("{}, {n: {$slice: -2}, v: 0, o: 0, at: 0}", &[r#"{"_id":1,"n":[3,4]}"#, r#"{"_id":2,"n":7}"#]);
    finds(
        "{}, {n: {$slice: [1, 2]}, 'o.n': {$slice: 1}, at: 1}",
        &[r#"{"_id":1,"n":[2,3],"o":{"n":[5]},"at":[3,4]}"#, r#"{"_id":2,"n":7,"at":[1,0]}"#],
    );
    find("{}, {n: {$slice: [1, 0]}}").fails(2, &["$slice"]);
}

#[test]
fn elem_match_keeps_the_first_match_and_comes_last() {
    finds(
        "{}, {v: {$elemMatch: {q: {$gt: 4}}}, at: 1}",
        &[r#"{"_id":1,"at":[3,4],"v":[{"k":"b","q":5}]}"#, r#"{"_id":2,"at":[1,0]}"#],
    );
}

#[test]
fn positional_keeps_the_place_that_the_filter_matched() {
    finds("{'v.q': {$gt: 4}}, {'v.$': 1}", &[r#"{"_id":1,"v":[{"k":"b","q":5}]}"#]);
    finds("{n: 3}, {'v.$': 1, _id: 0}", &[r#"{"v":[{"k":"c","q":9}]}"#]);
    find("{}, {'v.$': 1}").fails(1, &["picks no item"]);
    find("{n: 4}, {'v.$': 1}").fails(1, &["shorter"]);
}

#[test]
fn near_sorts_by_distance_within_bounds() {
    finds("{at: {$near: [0, 0]}}, {_id: 1}", &[r#"{"_id":2}"#, r#"{"_id":1}"#]);
    finds("{at: {$near: [0, 0], $minDistance: 2}}, {_id: 1}", &[r#"{"_id":1}"#]);
    finds("{at: {$nearSphere: [3, 4], $maxDistance: 0.01}}, {_id: 1}", &[r#"{"_id":1}"#]);
    find("{$or: [{at: {$near: [0, 0]}}, {n: 7}]}").fails(2, &["$near"]);
}

#[test]
fn a_view_is_joined_only_under_its_own_collation() {
    let scratch = Scratch::default();
    let view = r#"{"type": "view", "options": {"viewOn": "f", "pipeline": [], "collation": {"locale": "fr"}}}"#;
    scratch.write("db/f.json", DOCUMENTS).write("db/french.metadata.json", view);
    let args = ["db.f.aggregate([{$unionWith: 'french'}, {$count: 'n'}])", "db", "--collation={locale: 'fr'}"];
    assert_eq!(scratch.run(&args).text(), "{\"n\":4}\n");
    scratch.run(&args[..2]).fails(2, &["french is a view", "collation"]);
}

#[test]
fn a_hint_selects_the_documents_in_its_index() {
    let scratch = Scratch::default();
    let documents = r#"{"_id": 1, "a": 1, "s": "x"} {"_id": 2, "a": null, "b": 2, "s": "X"} {"_id": 3, "b": 3, "g": [1, 2]}
        {"_id": 4, "a": [], "g": {"type": "Point", "coordinates": [1, 2]}} {"_id": 5, "g": null} {"_id": 6, "g": []}"#;
    let metadata = r#"{"indexes": [
        {"name": "a", "key": {"a": 1}, "sparse": true},
        {"name": "ab", "key": {"a": 1, "b": -1}, "sparse": true},
        {"name": "b", "key": {"b": 1}, "partialFilterExpression": {"b": {"$gt": 2}}},
        {"name": "b2", "key": {"b": 1}, "partialFilterExpression": {"b": {"$lt": 2}}},
        {"name": "s", "key": {"s": 1}},
        {"name": "z", "key": {"z": 1}, "partialFilterExpression": {"s": "x"}, "collation": {"locale": "en", "strength": 1}},
        {"name": "g", "key": {"g": "2dsphere", "a": 1}},
        {"name": "hidden", "key": {"h": 1}, "hidden": true},
        {"name": "text", "key": {"_fts": "text", "_ftsx": 1}}]}"#;
    scratch.write("h.bson", scratch.pipe(&["[]", "--format", "bson"], documents).bytes());
    scratch.write("h.metadata.json", metadata).write("bare.json", documents);
    let run =
        |hint: &str, file| scratch.run(&[&format!("db.h.find({{}}, ['_id']).hint({hint})"), file, "--format", "raw"]);
    for (hint, ids) in [
        ("'a'", "124"),
        ("{a: 1, b: -1}", "1234"),
        ("'b'", "3"),
        ("'s'", "123456"),
        ("'z'", "12"),
        ("'g'", "34"),
        ("{_id: 1}", "123456"),
    ] {
        assert_eq!(run(hint, "h.bson").text().replace('\n', ""), ids, "{hint}");
    }
    run("'hidden'", "h.bson").fails(2, &["has no index \"hidden\""]);
    run("{b: 1}", "h.bson").fails(2, &["several indexes"]);
    run("'text'", "h.bson").fails(2, &["text or wildcard"]);
    run("'a'", "bare.json").fails(0, &["selects every document"]);
}

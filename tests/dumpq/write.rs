//! `$out` and `$merge`: mongod's recorded outcomes, and the files that they leave.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Run, Scratch, project};

const TOTALS: &str = r#"{"$merge": {"into": "totals", "whenMatched": [{"$set": {"n": {"$add": ["$n", "$$new.n"]}}}]}}"#;
const SPILLING: [&str; 6] = ["--task-size", "200", "--memory", "4K", "--threads", "3"];

fn lines(documents: &Value) -> String {
    documents.as_array().into_iter().flatten().map(|document| format!("{document}\n")).collect()
}

fn stored(scratch: &Scratch, name: &str) -> String {
    scratch.run(&["[]", &format!("dumpq-out/{name}.bson")]).text()
}

fn listing(scratch: &Scratch, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(scratch.path(folder)).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// What the target holds after the case, or none if it was refused.
fn outcome(case: &Value, options: &[&str]) -> Option<String> {
    let scratch = Scratch::default();
    let or = |name: &str, default| case.get(name).cloned().unwrap_or(default);
    let metadata = json!({"options": or("options", json!({})), "indexes": or("indexes", json!([]))});
    scratch.write("dump/dumpq_write/input.json", lines(&case["input"]));
    scratch.write("dump/dumpq_write/target.json", lines(&case["target"]));
    scratch.write("dump/dumpq_write/target.metadata.json", metadata.to_string());
    let (stage, collation) = (case["stage"].to_string(), or("collation", json!({"locale": "simple"})).to_string());
    let run = scratch
        .run(&[&[&stage, "dump", "-d", "dumpq_write", "-c", "input", "--collation", &collation], options].concat());
    if run.code != Some(0) {
        assert!(matches!(run.code, Some(1 | 2)), "{}: {run:?}", case["name"]);
        assert_eq!(listing(&scratch, "dumpq-out/dumpq_write"), [""; 0], "{}", case["name"]);
        return None;
    }
    let documents = stored(&scratch, "dumpq_write/target");
    let hide_id = |line| {
        let mut document: Value = serde_json::from_str(line).unwrap();
        if document["_id"].get("$oid").is_some() {
            document["_id"] = "generated".into();
        }
        document
    };
    Some(lines(&documents.lines().map(hide_id).collect()))
}

#[test]
fn modes_and_errors_agree_with_mongod() {
    let mut wrong = Vec::new();
    for line in fs::read_to_string(project("tests/write/cases.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (found, expected) = (outcome(&case, &[]), case.get("expect").map(lines));
        if found != expected {
            wrong.push(format!("{}: {found:?}, expected {expected:?}", case["name"]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_merge_that_spills_keeps_the_order_of_the_target() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut totals: Vec<_> = (0..300).map(|id| (2 * id, 1)).collect();
    random.shuffle(&mut totals);
    let documents = |pairs: &[(i32, i32)]| pairs.iter().map(|(id, n)| json!({"_id": id, "n": n})).collect::<Value>();
    let incoming: Vec<_> = (0..1500).map(|_| (random.i32(-50..500), random.i32(0..9))).collect();
    let stage: Value = serde_json::from_str(&TOTALS.replace("totals", "target")).unwrap();
    let case = json!({"input": documents(&incoming), "target": documents(&totals), "stage": stage});
    for (id, n) in incoming {
        match totals.iter_mut().find(|total| total.0 == id) {
            Some(total) => total.1 += n,
            None => totals.push((id, n)),
        }
    }
    for options in [&[][..], &SPILLING] {
        assert_eq!(outcome(&case, options), Some(lines(&documents(&totals))));
    }
}

#[test]
fn a_nightly_merge_starts_from_the_input_and_goes_on_from_the_out_directory() {
    let scratch = Scratch::default();
    scratch.write("dump/shop/day.json", r#"{"_id":"a","n":1}"#).write("dump/shop/totals.json", r#"{"_id":"a","n":10}"#);
    for total in [11, 12] {
        let run = scratch.run(&[TOTALS, "dump", "-d", "shop", "-c", "day"]);
        assert_eq!(run.stderr, "dumpq: wrote 1 document to dumpq-out/shop/totals.bson (0 inserted, 1 matched)\n");
        assert_eq!(run.text(), "");
        assert_eq!(stored(&scratch, "shop/totals"), format!("{{\"_id\":\"a\",\"n\":{total}}}\n"));
    }
    assert_eq!(listing(&scratch, "dumpq-out/shop"), ["totals.bson", "totals.metadata.json"]);
    assert_eq!(scratch.read("dump/shop/totals.json"), br#"{"_id":"a","n":10}"#);
}

#[test]
fn jobs_that_merge_at_once_lose_no_update() {
    let scratch = Scratch::default();
    scratch.write("day.json", (0..200).map(|id| format!("{{\"_id\":{id},\"n\":1}}\n")).collect::<String>());
    let start = |_| scratch.command(&[TOTALS, "day.json"]).stderr(Stdio::null()).spawn().unwrap();
    let jobs: Vec<_> = (0..8).map(start).collect();
    jobs.into_iter().for_each(|mut job| assert!(job.wait().unwrap().success()));
    assert_eq!(stored(&scratch, "test/totals").matches("\"n\":8}").count(), 200);
}

/// Runs `stage` on `input`, and a whole `$merge` on the field `b` while that waits for the end of its input.
fn overtaken(scratch: &Scratch, stage: &str, input: &str) -> Run {
    let mut job = scratch.command(&[stage]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds or a look at the format takes, so the job has started when this is written.
    job.stdin.as_mut().unwrap().write_all((input.to_owned() + &"\n".repeat(8 << 20)).as_bytes()).unwrap();
    scratch.pipe(&[r#"{"$merge": {"into": "t", "on": "b"}}"#], r#"{"_id":0,"a":0,"b":0}"#).bytes();
    job.wait_with_output().unwrap().into()
}

#[test]
fn jobs_that_overlap_keep_and_obey_each_others_indexes() {
    let (scratch, merge) = (Scratch::default(), r#"{"$merge": {"into": "t", "on": "a"}}"#);
    overtaken(&scratch, merge, r#"{"_id":1,"a":1,"b":1}"#).bytes();
    let metadata = String::from_utf8(scratch.read("dumpq-out/test/t.metadata.json")).unwrap();
    assert!(metadata.contains("a_1") && metadata.contains("b_1"), "{metadata}");
    assert_eq!(stored(&scratch, "test/t").lines().count(), 2);

    overtaken(&Scratch::default(), merge, r#"{"a":1,"b":0}"#).fails(1, &["duplicate key", "b 0"]);
    overtaken(&Scratch::default(), r#"{"$out": "t"}"#, "{}").fails(1, &["changed the target's indexes"]);
}

#[test]
fn what_an_index_cannot_hold_is_named() {
    let refused = |index: Value, message| {
        let scratch = Scratch::default();
        scratch.write("dumpq-out/test/t.metadata.json", json!({"indexes": [index]}).to_string());
        let run = scratch.pipe(&[r#"{"$out": "t"}"#], r#"{"_id":7,"a":[1],"b":[2]}"#);
        assert!(run.code != Some(0) && run.stderr.contains(message), "{run:?}");
    };
    refused(json!({"key": {"a": 1, "b": -1}}), "_id 7: a and b lead through different arrays");
    refused(json!({"key": {"a": "2dsphere"}, "unique": true}), "cannot check a unique index");
}

#[test]
fn a_validator_does_not_guess_at_a_dotted_name() {
    let (scratch, out) = (Scratch::default(), [r#"{"$out": "t"}"#]);
    let validator = json!({"$jsonSchema": {"properties": {"a.b": {"minimum": 3}}}});
    scratch.write("dumpq-out/test/t.metadata.json", json!({"options": {"validator": validator}}).to_string());
    scratch.pipe(&out, r#"{"a":[{"b":3},{},{"b":4}]}"#).bytes();
    scratch.pipe(&out, r#"{"a":[{"b":1},{"b":2}]}"#).fails(1, &["fails the target's validator"]);
    scratch.pipe(&out, r#"{"a":[{"b":1},{"b":"x"}]}"#).fails(1, &["only some values of a.b"]);
}

#[test]
fn on_gives_a_new_target_its_unique_index() {
    let scratch = Scratch::default();
    for n in ["1", "2"] {
        scratch.pipe(&[r#"{"$merge": {"into": "days", "on": "day"}}"#], format!(r#"{{"day":"mon","n":{n}}}"#)).bytes();
    }
    let days = stored(&scratch, "test/days");
    assert!(days.lines().count() == 1 && days.ends_with("\"day\":\"mon\",\"n\":2}\n"), "{days}");
    let metadata: Value = serde_json::from_slice(&scratch.read("dumpq-out/test/days.metadata.json")).unwrap();
    let indexes = metadata["indexes"].as_array().unwrap();
    assert_eq!((indexes.len(), &indexes[1]["name"], &indexes[1]["unique"]), (2, &json!("day_1"), &json!(true)));

    let moves = r#"{"$merge": {"into": "days", "on": "day", "whenMatched": [{"$set": {"day": "tue"}}]}}"#;
    scratch.pipe(&[moves], r#"{"day":"mon"}"#).fails(1, &[r#"at day "mon""#, "on fields"]);
}

#[test]
fn a_failed_run_leaves_the_collection_as_it_was() {
    let scratch = Scratch::default();
    let (out, merge) = (r#"{"$out": "t"}"#, r#"{"$merge": "t"}"#);
    scratch.pipe(&[out, "--fail-empty"], r#"{"_id":1}"#).bytes();
    scratch.pipe(&[out], r#"{"_id":2} {"_id":2}"#).fails(1, &["$out", "duplicate key", "_id 2"]);
    for stage in [out, merge] {
        scratch.pipe(&[stage], "{\"_id\":2}\n{\"_id\":").fails(1, &[]);
        scratch.pipe(&[stage, "--fail-empty"], "").fails(1, &["--fail-empty"]);
        scratch.pipe(&[stage, "-o", "t.json"], "{}").fails(2, &["--out-dir"]);
    }
    assert_eq!(stored(&scratch, "test/t"), "{\"_id\":1}\n");
    assert_eq!(listing(&scratch, "dumpq-out/test"), ["t.bson", "t.metadata.json"]);

    let damaged = [&scratch.read("dumpq-out/test/t.bson")[..], b"\x09\0\0\0\x77a\0\0\0"].concat();
    scratch.write("dumpq-out/test/t.bson", &damaged);
    scratch.pipe(&[merge, "--skip-invalid"], "{}").fails(1, &["damaged"]);
    assert_eq!(scratch.read("dumpq-out/test/t.bson"), damaged);
}

#[test]
fn names_are_escaped_and_read_back() {
    let scratch = Scratch::default();
    for name in ["a/../../b c+é.d", &"é".repeat(100)] {
        scratch.pipe(&[&json!({"$out": name}).to_string(), "--out-dir", "to/there"], r#"{"_id":1}"#).bytes();
        assert_eq!(scratch.run(&["[]", "to/there", "-c", name]).text(), "{\"_id\":1}\n");
    }
    let names = listing(&scratch, "to/there/test");
    assert_eq!((names[0].len(), &names[0][208..211]), (238 + ".bson".len(), "%24"));
    assert_eq!(names[2], "a%2F..%2F..%2Fb+c%2B%C3%A9.d.bson");
}

#[test]
fn the_input_is_never_the_target() {
    let scratch = Scratch::default();
    scratch.pipe(&[r#"{"$out": "t"}"#], r#"{"_id":1}"#).bytes();
    for stage in [r#"{"$out": "t"}"#, r#"{"$merge": "t"}"#] {
        scratch.run(&[stage, "dumpq-out/test/t.bson"]).fails(2, &["input", "--out-dir"]);
        scratch.run(&[stage, "dumpq-out", "--out-dir", "dumpq-out/test/.."]).fails(2, &["input"]);
    }
}

#[test]
fn it_must_end_the_outermost_pipeline() {
    let scratch = Scratch::default();
    scratch.pipe(&[r#"[{"$out": "t"}, {"$limit": 1}]"#], "{}").fails(2, &["last stage"]);
    scratch.pipe(&[r#"{"$facet": {"a": [{"$merge": "t"}]}}"#], "{}").fails(2, &["$facet"]);
    scratch.pipe(&[r#"{"$out": "t"}"#, "--explain"], "{}").bytes();
    assert!(!scratch.path("dumpq-out").exists());
}

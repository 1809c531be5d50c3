//! The cases in `tests/cases`, whose answers a mongod gave, under every strategy.
//!
//! A case that it refuses holds a part of our message.
//!
//! `CASES=NAME cargo test cases` runs only the files whose names contain NAME.

use std::fs;

use bson::Bson;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::support::{Scratch, project};

const STRATEGIES: &[(&str, &[&str])] = &[
    ("json", &[]),
    ("bson", &[]),
    ("json", &["--no-optimize", "--threads=1"]),
    ("bson", &["--task-size=1", "--memory=1", "--threads=3"]),
];

#[test]
fn agree_with_mongodb() {
    let only = std::env::var("CASES").unwrap_or_default();
    let mut cases = Vec::new();
    for entry in fs::read_dir(project("tests/cases")).unwrap() {
        let path = entry.unwrap().path();
        let file = path.file_name().unwrap().to_str().unwrap().to_owned();
        if file.ends_with(".jsonl") && file.contains(&only) {
            let text = fs::read_to_string(&path).unwrap();
            cases.extend(text.lines().map(|line| (file.clone(), serde_json::from_str::<Value>(line).unwrap())));
        }
    }
    assert!(!cases.is_empty());
    let check = |(file, case): &(String, Value)| Some(format!("{file}: {}: {}", case["name"], failure(case)?));
    let failures: Vec<_> = cases.par_iter().filter_map(check).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn failure(case: &Value) -> Option<String> {
    let scratch = Scratch::default();
    let others = case["others"].as_object().into_iter().flatten().map(|(name, documents)| (name.as_str(), documents));
    for (name, documents) in others.chain(case.get("input").map(|input| ("input", input))) {
        let documents = documents.as_array().unwrap();
        scratch.write(&format!("json/{name}.json"), String::from_iter(documents.iter().map(|it| format!("{it}\n"))));
        let encode =
            |document: &Value| Bson::try_from(document.clone()).unwrap().as_document().unwrap().to_vec().unwrap();
        scratch.write(&format!("bson/{name}.bson"), Vec::from_iter(documents.iter().flat_map(encode)));
    }
    STRATEGIES.iter().find_map(|(format, flags)| {
        let mut args = vec!["--format=canonical".to_owned(), case["pipeline"].to_string()];
        args.extend(["let", "collation"].iter().filter_map(|name| Some(format!("--{name}={}", case.get(name)?))));
        args.extend(case.get("input").map(|_| "--collection=input".to_owned()));
        args.extend(scratch.path(format).exists().then(|| format.to_string()));
        if let Some(indexes) = case.get("indexes") {
            scratch.write(&format!("{format}/input.metadata.json"), json!({"indexes": indexes}).to_string());
        }
        let run = scratch.run(&Vec::from_iter(args.iter().map(String::as_str).chain(flags.iter().copied())));
        let agrees = match case.get("expect") {
            None => {
                let reason = case["refused"].as_str().filter(|reason| !reason.is_empty());
                // Only the first line, since the others quote the pipeline.
                matches!(run.code, Some(1 | 2))
                    && reason.zip(run.stderr.lines().next()).is_some_and(|(reason, line)| line.contains(reason))
            }
            Some(expected) => run.code == Some(0) && same_results(case, expected, &run.stdout),
        };
        (!agrees).then(|| {
            format!("from {format} {flags:?}\nexpected {}\n{run:?}", case.get("expect").unwrap_or(&case["refused"]))
        })
    })
}

fn same_results(case: &Value, expected: &Value, printed: &[u8]) -> bool {
    let canonical = |value: &Value| Bson::try_from(value.clone()).unwrap().into_canonical_extjson();
    let mut expected: Vec<_> = expected.as_array().unwrap().iter().map(canonical).collect();
    let mut got: Vec<_> =
        serde_json::Deserializer::from_slice(printed).into_iter().map(|it| canonical(&it.unwrap())).collect();
    if case["any_order"] == true {
        expected.sort_by_cached_key(Value::to_string);
        got.sort_by_cached_key(Value::to_string);
    }
    same(&expected.into(), &got.into(), case["approximate"] == true)
}

/// In value, type and field order.
fn same(a: &Value, b: &Value, is_approximate: bool) -> bool {
    let is_near = |a: &Value, b: &Value| {
        let [a, b] = [a, b].map(|number| number.as_str().unwrap().parse::<f64>().unwrap());
        (a - b).abs() <= a.abs() * 1e-12
    };
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b, is_approximate))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys())
                && a.iter().zip(b.values()).all(|((name, a), b)| {
                    let is_inexact = is_approximate && (name == "$numberDouble" || name == "$numberDecimal");
                    same(a, b, is_approximate) || is_inexact && is_near(a, b)
                })
        }
        _ => a == b,
    }
}

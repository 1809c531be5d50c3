//! `--skip-invalid` under random damage: every document that was not touched comes out, and no part of one does.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::support::{Scratch, seeded};

const DOCUMENTS: usize = 24;

#[derive(Clone, Copy, Debug)]
enum Spelling {
    Bson,
    Compact,
    /// With this before each line but the first.
    Pretty(&'static str),
    Shell,
}

/// How a document is spelled, and what comes before the first, between two, and after the last.
type Layout = (Spelling, &'static str, &'static str, &'static str);

const LAYOUTS: &[Layout] = &[
    (Spelling::Bson, "", "", ""),
    (Spelling::Bson, "", "", ""),
    (Spelling::Bson, "", "", ""),
    (Spelling::Compact, "", "\n", "\n"),
    (Spelling::Compact, "", "\r\n", ""),
    (Spelling::Compact, "", "", ""),
    (Spelling::Compact, "", ",", "\n"),
    (Spelling::Compact, "[", ",", "]\n"),
    (Spelling::Compact, "[\n", ",\n", "\n]"),
    (Spelling::Pretty(""), "", "\n", "\n"),
    (Spelling::Pretty(""), "[", ",", "]"),
    (Spelling::Pretty(""), "/* 1 */\n", ",\n\n/* 2 */\n", ""),
    (Spelling::Pretty("  "), "[\n  ", ",\n  ", "\n]\n"),
    (Spelling::Shell, "[\n  ", ",\n  ", "\n]\n"),
];

const SHAPES: &[fn(usize) -> Value] = &[
    |n| json!({"serial": n, "name": "a }, { b", "ship": {"city": "x", "geo": {"lat": 1.5}}}),
    |n| json!({"serial": n, "items": vec![json!({"sku": "a", "qty": n}); n % 5], "tags": ["{}", "b"], "paid": true}),
    |n| json!({"_id": n, "serial": n, "lines": [{"_id": 1, "n": 2}, {"_id": 2, "n": {}}, {"_id": 3, "n": 4}]}),
    |n| json!({"serial": n, "text": "x".repeat(n * 7 % 90), "replies": [{"text": "y", "replies": [{"text": "z"}]}]}),
    |n| if n % 3 == 0 { json!({"serial": n, "a": [[{"b": 1}], [{"b": 2}]]}) } else { json!({"serial": n, "c": n}) },
];

#[derive(Clone, Copy, Debug)]
enum Damage {
    Replace(u8),
    Insert(u8),
    Remove,
    /// The rest of the document is lost, and the next one follows.
    BreakOff,
    Zero(usize),
    /// The input ends.
    Cut,
}

fn damage() -> impl Strategy<Value = Damage> {
    let byte = || select(&b"{}[]\",:\n\\x\0\x03\x7f"[..]);
    prop_oneof![
        2 => byte().prop_map(Damage::Replace),
        2 => byte().prop_map(Damage::Insert),
        2 => Just(Damage::Remove),
        2 => Just(Damage::BreakOff),
        1 => (1..200usize).prop_map(Damage::Zero),
        1 => Just(Damage::Cut),
    ]
}

fn spell(document: &Value, spelling: Spelling) -> Vec<u8> {
    match spelling {
        Spelling::Bson => bson::Bson::try_from(document.clone()).unwrap().as_document().unwrap().to_vec().unwrap(),
        Spelling::Compact => document.to_string().into(),
        Spelling::Pretty(margin) => format!("{document:#}").replace('\n', &format!("\n{margin}")).into(),
        Spelling::Shell => format!("{document:#}").replace('\n', "\n  ").replace('"', "'").into(),
    }
}

/// The input, and where each document lies in it.
fn lay_out(documents: &[Value], (spelling, first, between, last): Layout) -> (Vec<u8>, Vec<Range<usize>>) {
    let (mut input, mut places) = (Vec::new(), Vec::new());
    for document in documents {
        input.extend(if places.is_empty() { first } else { between }.bytes());
        let start = input.len();
        input.extend(spell(document, spelling));
        places.push(start..input.len());
    }
    input.extend(last.bytes());
    (input, places)
}

/// Gives the bytes that it has touched.
fn apply(input: &mut Vec<u8>, damage: Damage, at: usize, document_end: usize) -> Range<usize> {
    let (end, new) = match damage {
        Damage::Replace(byte) => (at + 1, vec![byte]),
        Damage::Insert(byte) => (at + 1, vec![byte, input[at]]),
        Damage::Remove => (at + 1, Vec::new()),
        Damage::BreakOff => (document_end, Vec::new()),
        Damage::Zero(size) => (input.len().min(at + size), vec![0; size.min(input.len() - at)]),
        Damage::Cut => (input.len(), Vec::new()),
    };
    input.splice(at..end, new);
    at..if matches!(damage, Damage::Cut) { usize::MAX } else { end }
}

fn holds(whole: &Value, part: &Value) -> bool {
    let mut inside =
        whole.as_array().into_iter().flatten().chain(whole.as_object().into_iter().flat_map(|it| it.values()));
    inside.any(|value| value == part || holds(value, part))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn only_damaged_documents_are_lost_and_none_is_invented(
        layout in select(LAYOUTS),
        shape in 0..SHAPES.len(),
        mut hits in vec((0..DOCUMENTS, any::<Index>(), damage()), 1..4),
    ) {
        let documents: Vec<_> = (0..DOCUMENTS).map(SHAPES[shape]).collect();
        let (mut input, places) = lay_out(&documents, layout);
        hits.sort_by_key(|hit| std::cmp::Reverse(hit.0));
        hits.dedup_by_key(|hit| hit.0);
        let touched = Vec::from_iter(hits.iter().map(|(number, at, damage)| {
            let Range { start, end } = places[*number];
            // The first bytes decide the format, which is not in question here.
            apply(&mut input, *damage, (start + at.index(end - start)).max(12).min(end - 1), end)
        }));
        let is_whole = |place: &Range<usize>| touched.iter().all(|it| it.end <= place.start || place.end <= it.start);
        let whole = Vec::from_iter(documents.iter().zip(&places).filter(|(_, place)| is_whole(place)).map(|it| it.0));

        prop_assume!(matches!(layout.0, Spelling::Bson) || !input[..input.len().min(100)].contains(&0));
        let scratch = Scratch::default();
        let run = scratch.write("input", &input).run(&["[]", "--skip-invalid", "input", "-j1"]);
        let shown = format!("{:?}\n{run:?}", bstr::BStr::new(&input));
        let text = String::from_utf8_lossy(&run.stdout);
        let found: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let (kept, altered): (Vec<_>, Vec<_>) = found.iter().partition(|document| whole.contains(document));
        prop_assert_eq!(run.code, Some(0), "{}", shown);
        prop_assert!(kept == whole, "lost: {}", shown);
        // Damage that breaks no rule of the format leaves a document that differs, which nobody can tell.
        let is_part = |found: &&Value| documents.iter().any(|document| holds(document, found));
        prop_assert!(!altered.iter().any(is_part), "invented: {}", shown);
        prop_assert!(found.len() <= DOCUMENTS, "{}", shown);
        let may_be_unseen = hits.iter().any(|hit| matches!(hit.2, Damage::Cut | Damage::BreakOff));
        prop_assert!(found.len() == DOCUMENTS || run.stderr.contains("skipped") || may_be_unseen, "{}", shown);
        for flags in [&["input", "-j4", "--task-size=50"][..], &["-j2", "--task-size=7"]] {
            let other = scratch.pipe(&[&["[]", "--skip-invalid"], flags].concat(), &input);
            prop_assert_eq!(&other.stdout, &run.stdout, "{:?} {}", flags, shown);
            prop_assert_eq!(other.stderr.lines().next(), run.stderr.lines().next(), "{}", shown);
        }
    }
}

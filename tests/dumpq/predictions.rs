//! What the scanners predict from earlier documents never changes what they make of the next.

use bson::{Document, doc};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::document;
use crate::scanners::{apply, edit, json_document};
use crate::support::{Run, Scratch, seeded};

const READINGS: &[&str] =
    &["[]", "{$group: {_id: 0}}", "{$project: {'a.b': 1, b: 1}}", "{$project: {c: 1, 'b.a.a': 1}}"];

/// Enough for a scanner to trust what it has seen.
const COPIES: usize = 12;

/// Compares what becomes of `last` after each of `histories` with what does after the first, which is one document.
fn check(histories: &[Vec<u8>], last: &[u8], padding: &[u8], name: &str) -> Result<(), TestCaseError> {
    let scratch = Scratch::default();
    let fault = |run: &Run| (run.code, run.stderr.split_once("invalid ").map(|(_, cause)| cause.to_owned()));
    for reading in READINGS {
        // With enough after it, a document is read in place.
        let run = |history: &[u8]| scratch.write(name, [history, last, padding].concat()).run(&[reading, name]);
        let alone = run(&histories[0]);
        let results = alone.stdout.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
        for seen in histories[1..].iter().map(|history| run(history)) {
            prop_assert_eq!(fault(&seen), fault(&alone));
            prop_assert!(seen.stdout.ends_with(results), "{}: {:?}", reading, alone);
        }
    }
    Ok(())
}

/// Lines whose keys never repeat, after which the JSON scanner stops predicting.
fn hopeless() -> String {
    (0..1500).map(|n| format!("{{\"k{n}\":1}}\n")).collect()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn json_reads_the_same_after_any_history(
        usual in json_document(),
        other in json_document(),
        edit in edit(b"{}[],:\"\\0-.e tn\x01"),
    ) {
        let (start, after) = ("{\"z\":1}\n", format!("\n{{\"z\":\"{}\"}}\n", " ".repeat(300)));
        let histories = [String::new(), format!("{usual}\n").repeat(COPIES), format!("{other}\n{usual}\n").repeat(COPIES), hopeless()];
        let histories = histories.map(|history| format!("{start}{history}").into_bytes());
        check(&histories, &apply(usual.into_bytes(), edit), after.as_bytes(), "input.json")?;
    }

    #[test]
    fn bson_reads_the_same_after_any_history(
        usual in document(),
        other in document(),
        edit in edit(b"\0\x01\x02\x03\x04\x08\x10\x12ab"),
    ) {
        let bytes = |document: &Document| document.to_vec().unwrap();
        let (start, after) = (bytes(&doc! {"z": 1}), bytes(&doc! {"z": " ".repeat(300)}));
        let histories = [vec![], bytes(&usual).repeat(COPIES), [bytes(&other), bytes(&usual)].concat().repeat(COPIES)];
        // The size stays, so that the damage is inside the document.
        let (at, _, added) = edit;
        let last = apply(bytes(&usual), (at, added.is_some().into(), added));
        check(&histories.map(|history| [start.clone(), history].concat()), &last, &after, "input.bson")?;
    }

    #[test]
    fn escapes_are_read_wherever_they_fall(pieces in vec(vec(select(PIECES), 0..40), 20)) {
        let join = |part: fn(&(&'static str, &'static str)) -> &'static str| {
            Vec::from_iter(pieces.iter().map(|pieces| pieces.iter().map(part).collect::<String>()))
        };
        let input: String = join(|piece| piece.0).iter().map(|text| format!("{{\"s\":\"{text}\"}}\n")).collect();
        let output = Scratch::default().pipe(&["[]"], input).text();
        let read = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["s"].as_str().unwrap().to_owned();
        prop_assert_eq!(Vec::from_iter(output.lines().map(read)), join(|piece| piece.1));
    }
}

/// Parts of a string, and what each stands for.
#[rustfmt::skip]
const PIECES: &[(&str, &str)] = &[
    ("a", "a"), ("plain words", "plain words"), ("é", "é"), (r"\\", "\\"), (r#"\""#, "\""), (r"\n", "\n"), (r"\/", "/"),
    (r"\u0041", "A"), (r"\u007f", "\x7f"), (r"\u0080", "\u{80}"), (r"\u07FF", "\u{7ff}"), (r"\u0800", "\u{800}"),
    (r"\uffff", "\u{ffff}"), (r"\ud83d\ude42", "🙂"), (r"\uDBFF\uDFFF", "\u{10ffff}"), (r"\\u0041", r"\u0041"),
    (r"\ude42", "\u{fffd}"), (r"\ud83d-", "\u{fffd}-"), (r"\ud83d\n", "\u{fffd}\n"), (r"\ud83d\u0041", "\u{fffd}A"),
];

#[test]
fn a_bad_escape_is_the_same_fault_whether_or_not_it_is_read() {
    for bad in [r"\x", r"\u12", r"\u12g4", r"\ud83d\ude4", r"\é", "\\q\t", "\\\n"] {
        for before in [0, 27, 30, 31, 70] {
            let input = format!("{{\"s\":\"{}{bad}\"}}\n", "x".repeat(before));
            let [read, unread] =
                ["[]", "{$count: 'n'}"].map(|it| Scratch::default().pipe(&[it], &input).fails(1, &["line 1"]));
            assert_eq!(read.stderr, unread.stderr);
        }
    }
}

#[test]
fn a_string_may_break_with_the_length_of_those_before_it() {
    for length in [0, 1, 30, 31, 32, 33, 62, 63, 64] {
        let usual = "x".repeat(length);
        // Each has a quote where the usual one ends, or its own end close by.
        let odd = [format!("{}\\\"y", &usual[length.min(1)..]), format!("{usual}y"), usual[length.min(1)..].to_owned()];
        let line = |text: &String| format!("{{\"s\":\"{text}\",\"n\":1}}\n");
        let input: String = odd.iter().map(|odd| line(&usual).repeat(50) + &line(odd)).collect::<String>().repeat(2);
        assert_eq!(Scratch::default().pipe(&["[]"], &input).text(), input);
        assert_eq!(
            Scratch::default().pipe(&["{$group: {_id: '$n', n: {$sum: 1}}}"], &input).text(),
            "{\"_id\":1,\"n\":306}\n"
        );
    }
}

#[test]
fn brackets_must_match_at_any_depth_of_what_is_not_read() {
    for depth in [10, 29, 30, 31, 32, 70, 200] {
        let opens: String = (0..depth).map(|level| if level % 3 == 0 { "[" } else { "{\"k\":" }).collect();
        let closes: String = (0..depth).rev().map(|level| if level % 3 == 0 { "]" } else { "}" }).collect();
        let lines = |closes: &str| format!("{{\"deep\":{opens}1{closes},\"n\":2}}\n");
        let sum = |input: String| Scratch::default().pipe(&["{$group: {_id: 0, n: {$sum: '$n'}}}"], input);
        assert_eq!(sum(lines(&closes).repeat(COPIES)).text(), format!("{{\"_id\":0,\"n\":{}}}\n", 2 * COPIES));
        for wrong in [closes.replacen(']', "}", 1), format!("{}}}", &closes[..depth - 1])] {
            sum(lines(&closes).repeat(COPIES) + &lines(&wrong) + &lines(&closes)).fails(1, &["line 13", "',' or ']'"]);
        }
    }
}

#[test]
fn a_field_among_unpredictable_ones_is_checked_as_any_other() {
    #[rustfmt::skip]
    let values = [
        "0", "10", "01", "0.5", "00.5", "1.", ".5", "1.2.3", "1..2", "-1", "-", "1e5", "1e", "1x", "", " 1", "1 ", "true", "tru",
        r#""""#, r#"""#, r#""a"b""#, r#""a,b}""#, r#""a\"""#, r#""a\""#, "\"\t\"", r#"1"a""#, r#""a"1"#, r#"1,"":2"#, r#"1,"y"2"#,
        r#"1},{"x":2"#, r#"1},{"b":2"#, "1},{", r#"{"$oid":"bad","x":1}"#, "12345678901234567890123456789",
    ];
    let after = format!("{{\"z\":\"{}\"}}\n", " ".repeat(300));
    let (scratch, histories) = (Scratch::default(), ["{\"z\":1}\n".to_owned(), hopeless()]);
    for value in values {
        for [start, end] in [[r#"{"w":1,"x":"#, r#","b":7}"#], [r#"{"y":[{"x":"#, r#"}],"b":7}"#]] {
            let [alone, seen] = histories.each_ref().map(|history| {
                let input = format!("{history}{start}{value}{end}\n{after}");
                let run = scratch.write("input.json", input).run(&["{$group: {_id: '$b'}}", "input.json"]);
                (run.stdout, run.stderr.split_once("column").map(|(_, fault)| fault.to_owned()))
            });
            assert_eq!(seen, alone, "{start}{value}{end}");
        }
    }
}

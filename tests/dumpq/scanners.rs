//! The two scanners, judged by the `bson` and `serde_json` crates, and what they say about damage.

use bson::{Binary, Bson, Document, doc};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

mod salvage;

use crate::properties::document;
use crate::support::{Scratch, seeded};

const COUNT: &str = "{$count: 'n'}";

#[rustfmt::skip]
const SCALARS: &[&str] = &[
    "0", "-7", "12345678", "123456789", "2147483648", "-9223372036854775808", "12345678901234567", "1.5", "-0.0", "1e3",
    "2.5E-7", "0.1e+2", "true", "false", "null", r#""""#, r#""plain""#, r#""\"\\\/\b\f\n\r\t""#, r#""\u00e9\ud83d\ude42é""#,
    r#""},{\"a\":[""#, r#""a string that is longer than one window, \n and then longer than two of them""#,
];
const NAMES: &[&str] = &["a", "b", "", r"\u0063", "a name that is too long to be predicted"];

fn space() -> impl Strategy<Value = &'static str> {
    select(&["", "", "", " ", "\t", "\r\n  "][..])
}

fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (proptest::sample::subsequence(NAMES, 0..4).prop_shuffle(), vec((space(), value, space()), 3)).prop_map(
        |(names, values)| {
            let fields =
                names.iter().zip(values).map(|(name, (a, value, b))| format!("{a}\"{name}\"{b}:{a}{value}{b}"));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        },
    )
}

pub fn json_document() -> impl Strategy<Value = String> {
    let value = select(SCALARS).prop_map(str::to_owned).prop_recursive(3, 12, 3, |inner| {
        let array = (vec(inner.clone(), 0..3), space())
            .prop_map(|(items, gap)| format!("[{gap}{}]", items.join(&format!("{gap},"))));
        prop_oneof![array, object(inner)]
    });
    object(value)
}

fn json_text() -> impl Strategy<Value = String> {
    (vec(json_document(), 1..6), select(&["\n", "\r\n", "", " "][..])).prop_map(|(documents, gap)| documents.join(gap))
}

/// One byte replaced, added or removed, or nothing changed.
pub fn edit(bytes: &'static [u8]) -> impl Strategy<Value = (Index, usize, Option<u8>)> {
    (any::<Index>(), 0..2usize, proptest::option::of(select(bytes)))
}

pub fn apply(mut bytes: Vec<u8>, (at, removed, added): (Index, usize, Option<u8>)) -> Vec<u8> {
    // The first bytes decide the format, which is not in question here.
    let at = at.index(bytes.len()).max(5).min(bytes.len() - 1);
    bytes.splice(at..at + removed, added);
    bytes
}

fn parse_json(text: &[u8]) -> Result<Vec<Value>, String> {
    let values = serde_json::Deserializer::from_slice(text).into_iter::<Value>().collect::<Result<Vec<_>, _>>();
    values.map_err(|error| error.to_string())
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn json_is_read_as_serde_json_reads_it(text in json_text(), edit in edit(b"{}[],:\"\\0-.e \n\x01")) {
        let text = apply(text.into_bytes(), edit);
        let judged = parse_json(&text).and_then(|all| if all.iter().all(Value::is_object) { Ok(all) } else { Err(String::new()) });
        // Stated differences: invalid UTF-8 is kept, a lone surrogate is replaced, names hold no zero, -0 is an
        // integer, and a number's range matters only if it is read.
        let differs = ["unicode", "surrogate", "hex escape", "out of range"];
        prop_assume!(!judged.as_ref().is_err_and(|error| differs.iter().any(|word| error.contains(word))));
        let shown = String::from_utf8_lossy(&text);
        // So is a comma between documents.
        let mut documents = serde_json::Deserializer::from_slice(&text).into_iter::<Value>();
        documents.by_ref().map_while(Result::ok).for_each(drop);
        prop_assume!(text.get(documents.byte_offset()) != Some(&b','));
        prop_assume!(!shown.contains(r"\u0000") && !shown.match_indices("-0").any(|(at, _)| !shown[at..].starts_with("-0.")));
        let scratch = Scratch::default();
        scratch.write("input", &text);
        for (pipeline, flag) in [("[]", "-j1"), ("[]", "--task-size=1"), (COUNT, "-j1"), ("{$project: {'a.b': 1}}", "-j1")] {
            let run = scratch.run(&[pipeline, "input", flag]);
            prop_assert_eq!(run.code, Some(judged.is_err().into()), "{} {:?} {:?}", shown, run, judged);
            let narrow = scratch.command(&[pipeline, "input", flag]).env("DUMPQ_NARROW", "1").output().unwrap();
            prop_assert_eq!(&crate::support::Run::from(narrow), &run);
            if let (Ok(expected), "[]") = (&judged, pipeline) {
                let as_bson = |all: &[Value]| Vec::from_iter(all.iter().map(|it| Bson::try_from(it.clone()).ok()));
                prop_assert_eq!(as_bson(&parse_json(&run.stdout).unwrap()), as_bson(expected));
            }
        }
    }

    #[test]
    fn bson_is_read_as_the_bson_crate_reads_it(documents in vec(document(), 2..5), edit in edit(b"\0\x01\x02\x03\x04\x05\x08\x0f\x10\x14\x7f")) {
        let first = doc! {"first": true}.to_vec().unwrap();
        let bytes = [first, apply(documents.iter().flat_map(|it| it.to_vec().unwrap()).collect(), edit)].concat();
        let (mut rest, mut judged) = (&bytes[..], Ok(()));
        while judged.is_ok() && !rest.is_empty() {
            judged = Document::from_reader(&mut rest).map(drop).map_err(|error| error.to_string());
        }
        // Stated difference: invalid UTF-8 is kept.
        prop_assume!(!judged.as_ref().is_err_and(|error| error.to_lowercase().contains("utf")));
        let scratch = Scratch::default();
        scratch.write("input", &bytes);
        for flag in ["-j1", "--task-size=1"] {
            let run = scratch.run(&["[]", "input", "--format=bson", flag]);
            prop_assert_eq!(run.code, Some(judged.is_err().into()), "{:?} {:?}", run, judged);
            prop_assert!(judged.is_err() || run.stdout == bytes);
        }
        let pruned = scratch.run(&["{$project: {'a.b': 1}}", "input"]);
        prop_assert!(matches!(pruned.code, Some(0 | 1)), "{:?}", pruned);
    }
}

fn numbered(count: i32) -> Vec<Vec<u8>> {
    (0..count).map(|n| doc! {"_id": n, "text": "some words", "inner": {"_id": n}}.to_vec().unwrap()).collect()
}

#[test]
fn documents_inside_binary_data_are_not_boundaries() {
    let blob = Binary { subtype: bson::spec::BinarySubtype::Generic, bytes: numbered(12).concat() };
    let bytes: Vec<_> = (0..200).flat_map(|n| doc! {"_id": n, "data": blob.clone()}.to_vec().unwrap()).collect();
    let scratch = Scratch::default();
    scratch.write("files.bson", &bytes);
    for size in ["--task-size=3000", "--task-size=4321", "--task-size=10000"] {
        assert_eq!(scratch.run(&["[]", "files.bson", "--format=bson", "-j4", size]).bytes(), bytes);
        let run = scratch.run(&["{$skip: 150}, {$count: 'n'}", "files.bson", "-j4", size, "--stats"]);
        assert!(run.stderr.contains("200"), "{run:?}");
        assert_eq!(run.text(), "{\"n\":50}\n");
    }
}

/// Runs on a file and on a pipe, in large tasks and in small.
fn each_way(input: &[u8], args: &[&str], check: impl Fn(crate::support::Run)) {
    let scratch = Scratch::default();
    scratch.write("input", input);
    for flags in [&["input"][..], &["input", "--task-size=100", "-j4"], &[], &["--task-size=100", "-j4"]] {
        check(scratch.pipe(&[args, flags].concat(), input));
    }
}

#[test]
fn the_first_damage_is_reported_after_the_documents_before_it() {
    let mut lines: Vec<_> = (0..500).map(|n| format!("{{\"n\":{n}}}\n")).collect();
    let before = lines[..120].concat();
    (lines[120], lines[400]) = ("{\"n\":1,}\n".into(), "{\"n\" 1}\n".into());
    each_way(lines.concat().as_bytes(), &["[]"], |run| assert_eq!(run.fails(1, &["line 121"]).stdout, before));
    each_way(lines.concat().as_bytes(), &["{$limit: 120}"], |run| assert_eq!(run.text(), before));

    let mut documents = numbered(100);
    let offset = documents[..40].concat().len();
    (documents[40][4], documents[70][4]) = (0x55, 0x66);
    each_way(&documents.concat(), &["[]"], |run| drop(run.fails(1, &[&format!("byte {offset}"), "0x55"])));
}

#[test]
fn skipping_loses_only_the_damaged_documents() {
    let expect = |count: usize| {
        move |run: crate::support::Run| {
            assert!(run.stderr.contains("skipped"), "{run:?}");
            assert_eq!(run.text(), format!("{{\"n\":{count}}}\n"));
        }
    };
    let mut documents = numbered(100);
    documents[10][4] = 0x55;
    documents[30][1] = 0x01;
    documents[50].truncate(17);
    documents[70][3] = 0x7f;
    documents[99].truncate(30);
    each_way(&documents.concat(), &[COUNT, "--skip-invalid"], expect(95));

    let mut lines = vec!["{\"a\":{\"b\":1}}"; 50];
    (lines[5], lines[6], lines[20], lines[30], lines[49]) =
        ("{\"a\":{\"b\":1}", "{\"a\":\"x", "garbage", "{\"a\" 1}", "{\"a\":");
    each_way(lines.join("\n").as_bytes(), &[COUNT, "--skip-invalid"], expect(45));

    let mut items = vec!["{\"a\":{\"b\":1}}"; 50];
    items[7] = "{\"a\":{\"b\":01}}";
    each_way(format!("[{}]", items.join(",")).as_bytes(), &[COUNT, "--skip-invalid"], expect(49));
    each_way(format!("[\n  {}\n]", items.join(",\n  ")).as_bytes(), &[COUNT, "--skip-invalid"], expect(49));
}

#[test]
fn an_array_that_is_cut_short_is_an_error() {
    for text in ["[{\"a\":1},{\"a\":2}", "[{\"a\":1},\n", "[{\"a\":1}\n{\"a\":2}]", "[{\"a\":1},]", "[{\"a\":1},2]"] {
        each_way(text.as_bytes(), &[COUNT], |run| drop(run.fails(1, &["line"])));
    }
}

#[test]
fn commas_may_stand_between_documents() {
    for text in ["{\"a\":1},{\"a\":2}", "{\"a\":1},\n{\"a\":2},\n", "/* 1 */\n{a: 1},\n\n/* 2\n\n */\n{a: 2}"] {
        let many = [text.trim_end_matches(",\n"); 20].join(",\n") + "\n" + text;
        each_way(many.as_bytes(), &[COUNT], |run| assert_eq!(run.text(), "{\"n\":42}\n"));
    }
    each_way(b"{\"a\":1},,{\"a\":2}", &[COUNT], |run| drop(run.fails(1, &["expected a document, found ','"])));
    each_way(b"{\"a\":1},{\"a\":2}]", &[COUNT], |run| drop(run.fails(1, &["expected a document, found ']'"])));
}

#[test]
fn a_wrapper_is_read_exactly_or_refused() {
    let read = |wrapper, text| Scratch::default().pipe(&["[]"], format!(r#"{{"a":{{"{wrapper}":"{text}"}}}}"#));
    for (wrapper, text, expected) in [
        ("$date", "+275760-09-13T00:00:00.000Z", "8640000000000000"),
        ("$date", "-271821-04-20T00:00:00.000Z", "-8640000000000000"),
        ("$date", "+10000-02-29T01:00:00+01:00", "253407398400000"),
        ("$date", "1969-12-31T23:59:59.9Z", "-100"),
        ("$date", "1968-02-29T01:02:03.45Z", "-58057076550"),
        ("$date", "0000-01-01T00:00:00Z", "-62167219200000"),
        ("$numberDecimal", "10E-6177", "1E-6176"),
        ("$numberDecimal", "0E9000", "0E+6111"),
        ("$numberDecimal", "1.00000000000000000000000000000000000", "1.000000000000000000000000000000000"),
    ] {
        let found = read(wrapper, text).text();
        assert!(found.contains(&format!("\"{expected}\"")), "{text}: {found}");
    }
    for text in ["-1E6145", "1E-6177", "1.0000000000000000000000000000000001"] {
        read("$numberDecimal", text).fails(1, &["line 1", "fits 128 bits"]);
    }
    for text in [
        "+010100-02-29T00:00:00Z",
        "+999999999-01-01T00:00:00Z",
        "202403-01-01",
        "2023-02-29T00:00:00Z",
        "2023-01-01T24:00:00.000Z",
    ] {
        read("$date", text).fails(1, &["expected a date"]);
    }
}

#[test]
fn a_malformed_wrapper_in_a_log_is_a_document() {
    for odd in [r#"{"$oid":"me"}"#, r#"{"$numberLong":5}"#, r#"{"$date":{"$gt":1}}"#, r#"{"$minKey":1,"b":2}"#] {
        let attr = format!(r#""attr":{{"filter":{odd},"n":{{"$numberLong":"7"}}}}"#);
        let head = r#""t":{"$date":"2024-03-01T09:00:00.000+00:00"},"s":"I",  "c":"COMMAND",  "id":51803"#;
        let found = Scratch::default().pipe(&["{$replaceWith: '$attr'}"], format!("{{{head},{attr}}}"));
        assert_eq!(found.text(), format!("{{\"filter\":{odd},\"n\":7}}\n"));
        Scratch::default().pipe(&["[]"], format!("{{{attr}}}")).fails(1, &["bad $"]);
    }
}

#[test]
fn a_file_may_end_at_a_page_boundary() {
    let scratch = Scratch::default();
    for last in ["{\"a\":12}", "{\"a\":\"\\n\"}", "{\"a\":\"open", "{\"a\":1"] {
        let text = format!("{{\"b\":\"{}\"}}\n{last}", "x".repeat((256 << 10) - 9 - last.len()));
        scratch.write("input", &text);
        assert_eq!(scratch.run(&["[]", "input"]).code, Some((!last.ends_with('}')).into()));
    }
}

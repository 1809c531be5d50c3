//! Formats, terminals and output files.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use proptest::prelude::*;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::{Run, Scratch, seeded};

const TINY_TASKS: [&str; 6] = ["--task-size", "64", "--memory", "4K", "--threads", "3"];

/// A value in canonical, relaxed and plain JSON. An empty spelling is the same as the one before it.
#[rustfmt::skip]
const SPELLINGS: &[[&str; 3]] = &[
    [r#"{"$numberInt":"-7"}"#, "-7", ""],
    [r#"{"$numberLong":"9007199254740993"}"#, "9007199254740993", ""],
    [r#"{"$numberDouble":"999999.0"}"#, "999999.0", ""],
    [r#"{"$numberDouble":"-0.0"}"#, "-0.0", ""],
    [r#"{"$numberDouble":"0.0001"}"#, "0.0001", ""],
    [r#"{"$numberDouble":"1E+06"}"#, "1E+06", "1000000.0"],
    [r#"{"$numberDouble":"-1.2345675E+06"}"#, "-1.2345675E+06", "-1234567.5"],
    [r#"{"$numberDouble":"1.5E-05"}"#, "1.5E-05", "0.000015"],
    [r#"{"$numberDouble":"5E-324"}"#, "5E-324", "5e-324"],
    [r#"{"$numberDouble":"-Infinity"}"#, "", r#""-Infinity""#],
    [r#"{"$numberDouble":"NaN"}"#, "", r#""NaN""#],
    [r#"{"$numberDecimal":"1.50"}"#, "", "1.50"],
    [r#"{"$numberDecimal":"NaN"}"#, "", r#""NaN""#],
    [r#"{"$oid":"0123456789abcdef0011feff"}"#, "", r#""0123456789abcdef0011feff""#],
    [r#"{"$date":{"$numberLong":"0"}}"#, r#"{"$date":"1970-01-01T00:00:00Z"}"#, r#""1970-01-01T00:00:00Z""#],
    [r#"{"$date":{"$numberLong":"951782400250"}}"#, r#"{"$date":"2000-02-29T00:00:00.25Z"}"#, r#""2000-02-29T00:00:00.25Z""#],
    [r#"{"$date":{"$numberLong":"-1"}}"#, "", r#""1969-12-31T23:59:59.999Z""#],
    [r#"{"$date":{"$numberLong":"253402300800000"}}"#, "", r#""+010000-01-01T00:00:00Z""#],
    [r#"{"$date":{"$numberLong":"-9223372036854775808"}}"#, "", r#""-292275055-05-16T16:47:04.192Z""#],
    [r#"{"$binary":{"base64":"AQI=","subType":"02"}}"#, "", r#""AQI=""#],
    [r#"{"$binary":{"base64":"ABEiM0RVZneImaq7zN3u/w==","subType":"04"}}"#, "", r#""00112233-4455-6677-8899-aabbccddeeff""#],
    [r#"{"$regularExpression":{"pattern":"a\\.\"","options":"im"}}"#, "", ""],
    [r#"{"$timestamp":{"t":4294967295,"i":2}}"#, "", ""],
    [r#"{"$code":"f()"}"#, "", r#""f()""#],
    [r#"{"$code":"f()","$scope":{"a":{"$numberInt":"1"}}}"#, r#"{"$code":"f()","$scope":{"a":1}}"#, ""],
    [r#"{"$symbol":"s"}"#, "", r#""s""#],
    [r#"{"$dbPointer":{"$ref":"a.b","$id":{"$oid":"0123456789abcdef0011feff"}}}"#, "", ""],
    [r#"{"$undefined":true}"#, "", "null"],
    [r#"[{"$minKey":1},{"$maxKey":1},null,true,false,{},[],"\u0000\n\"\\é"]"#, "", ""],
];

fn print(options: &[&str], input: &str) -> String {
    Scratch::default().pipe(&[&["[]"], options].concat(), input).text()
}

fn numbered(count: usize) -> String {
    (0..count).map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

/// dumpq under `sh`, after `setup`.
fn shell(scratch: &Scratch, setup: &str, args: &str) -> Run {
    let script = format!("{setup} \"$0\" {args}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_dumpq")]).current_dir(scratch.path("")).output().unwrap().into()
}

/// What a terminal of that many columns is sent.
fn on_terminal(columns: u16, colour: bool, options: &[&str], input: &str) -> Run {
    let (mut screen, mut device, none) = (0, 0, std::ptr::null_mut());
    let mut size = libc::winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the call fills in two descriptors, which nothing else owns.
    let (mut screen, device) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut device, none, none.cast(), &raw mut size), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(device))
    };
    let scratch = Scratch::default();
    let mut command = scratch.write("in.json", input).command(&[&["[]", "in.json"], options].concat());
    command.env_clear().env("TERM", "xterm").env("NO_COLOR", if colour { "" } else { "1" });
    let child = command.stdout(device.try_clone().unwrap()).stderr(Stdio::piped()).spawn().unwrap();
    // Other tests' children may inherit the device, so a mark tells the end rather than its closing.
    let reader = std::thread::spawn(move || {
        let mut shown = Vec::new();
        BufReader::new(&mut screen).read_until(0, &mut shown).unwrap();
        String::from_utf8(shown).unwrap().replace("\r\n", "\n").replace('\0', "")
    });
    let run = Run::from(child.wait_with_output().unwrap());
    (&device).write_all(&[0]).unwrap();
    Run { stdout: reader.join().unwrap().into(), ..run }
}

#[test]
fn every_type_is_spelled_in_each_dialect() {
    let lines = |dialect: usize| -> String {
        let spelling = |all: &[&'static str; 3]| *all[..=dialect].iter().rfind(|text| !text.is_empty()).unwrap();
        SPELLINGS.iter().map(|all| format!("{{\"v\":{}}}\n", spelling(all))).collect()
    };
    let scratch = Scratch::default();
    let bson = scratch.pipe(&["[]", "--format", "bson"], lines(0)).bytes();
    for (dialect, format) in ["canonical", "json", "plain"].into_iter().enumerate() {
        assert_eq!(scratch.pipe(&["[]", "--format", format], &bson).text(), lines(dialect));
    }
}

fn spell(value: dumpq::value::Value) -> String {
    let mut text = Vec::new();
    dumpq::value::json::write(value, dumpq::value::json::Style::RELAXED, &mut text);
    String::from_utf8(text).unwrap()
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn strings_are_escaped_as_serde_json_does(
        text in "[ !#a\\]~]{0,40}", odd in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..3),
    ) {
        let mut bytes = text.into_bytes();
        odd.into_iter().for_each(|(at, byte)| bytes.insert(at.index(bytes.len() + 1), byte));
        let expected = json!(String::from_utf8_lossy(&bytes)).to_string();
        prop_assert_eq!(spell(dumpq::value::Value::String(&bytes)), expected);
    }

    #[test]
    fn doubles_read_back_exactly(x in prop_oneof![prop::num::f64::NORMAL, -1e18..1e18, -1e-4..1e-4]) {
        let text = spell(dumpq::value::Value::Double(x));
        prop_assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), json!(x));
    }

    #[test]
    fn dates_are_spelled_as_jiff_does(millis in 0..253_402_000_000_000i64) {
        let expected = json!({"$date": jiff::Timestamp::from_millisecond(millis).unwrap().to_string()});
        prop_assert_eq!(spell(dumpq::value::Value::Date(millis)), expected.to_string());
    }
}

#[test]
fn pretty_and_array() {
    let documents = json!([{"a": [1, {"b": []}], "c": {}}, {"d": "e"}]);
    let input = format!("{}\n{}\n", documents[0], documents[1]);
    assert_eq!(print(&["--pretty"], &input), format!("{:#}\n{:#}\n", documents[0], documents[1]));
    assert_eq!(print(&["--pretty", "--array"], &input), format!("{documents:#}\n"));
    assert_eq!(print(&["--array"], &input), format!("[\n{},\n{}\n]\n", documents[0], documents[1]));
    assert_eq!(print(&["--array"], ""), "[]\n");

    let scratch = Scratch::default();
    let late =
        scratch.pipe(&[&[r#"{"$match": {"n": {"$gt": 97}}}"#, "--array"][..], &TINY_TASKS].concat(), numbered(100));
    assert_eq!(late.text(), "[\n{\"n\":98},\n{\"n\":99}\n]\n");
    assert_eq!(scratch.pipe(&["[]", "--array"], "{}\n{]\n").fails(1, &[]).stdout, "[\n{}");
    assert_eq!(scratch.pipe(&["[]", "--array", "--fail-empty"], "").fails(1, &[]).stdout, "");
}

#[test]
fn options_that_conflict_are_refused() {
    let scratch = Scratch::default();
    scratch.pipe(&["[]", "--pretty", "-o", "a.csv"], "{}").fails(2, &["--pretty"]);
    scratch.pipe(&["[]", "--no-header"], "{}").fails(2, &["--no-header"]);
    scratch.pipe(&["[]", "--separator", ";", "--format", "csv"], "{}").fails(2, &["--separator", "raw"]);
    for (separator, why) in [("", "empty"), ("n", "letter"), ("0", "digit"), (r"|\\", "backslash"), (r"\xff", "UTF-8")]
    {
        scratch.pipe(&["[]", "--format", "raw", "--separator", separator], "{}").fails(2, &["--separator", why]);
    }
    scratch.pipe(&["[]", "-o", "a.xlsx"], "{}").fails(2, &[".xlsx", ".csv"]);
    on_terminal(80, false, &["--format", "bson"], "{}").fails(2, &["terminal"]);
}

#[test]
fn a_document_over_16_mib_prints() {
    let line = format!("{{\"a\":\"{}\"}}\n", "x".repeat(17 << 20));
    assert!(print(&[], &line) == line);
}

#[test]
fn csv_flattens_quotes_and_keeps_formulas_as_text() {
    let input = r#"{"a":{"b":-1.5,"c":[1,{"$oid":"0123456789abcdef0011feff"}]},"a.b":"x,\"y\"\n","=h":"-1+2","n":null}
        {"=h":" @x","=h":"\tz","e":{},"a":{"b":{"$date":"2024-03-01T09:00:00Z"}}}"#;
    let expected = "a.b,a.c,a.b#2,'=h,n,'=h#2,e\n\
        -1.5,\"[1,\"\"0123456789abcdef0011feff\"\"]\",\"x,\"\"y\"\"\n\",'-1+2,,,\n\
        2024-03-01T09:00:00.000Z,,,' @x,,\"'\tz\",{}\n";
    assert_eq!(print(&["--format", "csv"], input), expected);
    assert_eq!(print(&["--format", "tsv", "--no-header"], r#"{"a":"x,y","b":"\t"}"#), "x,y\t\"'\t\"\n");
    assert_eq!(print(&["--format", "csv"], r#"{"a":""} {}"#), "a\n\"\"\n\"\"\n");
    assert_eq!(print(&["--format", "csv"], ""), "");
}

#[test]
fn a_late_column_is_kept_whatever_the_tasks() {
    let input = numbered(1200) + r#"{"late":"here","n":-1}"#;
    for (format, end) in [("csv", "\n1199,\n-1,here\n"), ("raw", "\n1199\n-1\there\n"), ("table", "│   -1 │ here │\n")]
    {
        let text = print(&["--format", format], &input);
        assert!(text.contains(end), "{text}");
        assert_eq!(text, print(&[&["--format", format][..], &TINY_TASKS].concat(), &input));
    }
    let sheet = print(&["--format", "csv"], &input);
    assert_eq!(csv::Reader::from_reader(sheet.as_bytes()).records().map(Result::unwrap).count(), 1201);
}

#[test]
fn ids_as_keys_are_refused_as_columns() {
    let input: String = (0..17_000).map(|n| format!("{{\"{n}\":1}}\n")).collect();
    Scratch::default().pipe(&["[]", "--format", "csv"], input).fails(1, &["16384 columns", "$objectToArray"]);
}

#[test]
fn raw_has_one_line_for_each_document() {
    let input = r#"{"a":"=C:\\x \"y\"","b":"1\n2\t3"} {"b":null} {"b":[1],"a":true}"#;
    assert_eq!(print(&["--format", "raw"], input), "=C:\\x \"y\"\t1\\n2\\t3\n\tnull\ntrue\t[1]\n");
}

#[test]
fn no_value_holds_the_separator() {
    let cases = [
        ("|", "x|y\n", r"x\u007cy\n||z"),
        (r"\x1f", "x\x1f|", "x\\u001f|\x1f\x1fz"),
        (r"\0", "\0\t", "\\u0000\\t\0\0z"),
        (", ", "x, y,z", r"x\u002c y,z, , z"),
        ("||", "x|y|", r"x|y\u007c||||z"),
        ("→", "←→", r"←\u2192→→z"),
        ("🌶", "🌶", r"\ud83c\udf36🌶🌶z"),
    ];
    for (separator, text, line) in cases {
        let input = json!({"a": text, "b": "", "c": "z"}).to_string();
        assert_eq!(print(&["--format", "raw", "--separator", separator], &input), format!("{line}\n"));
    }
}

#[test]
fn dates_in_cells_have_three_decimals() {
    let dates = [
        (0, "1970-01-01T00:00:00.000Z"),
        (500, "1970-01-01T00:00:00.500Z"),
        (1010, "1970-01-01T00:00:01.010Z"),
        (-1000, "1969-12-31T23:59:59.000Z"),
        (253_402_300_800_000i64, "+010000-01-01T00:00:00.000Z"),
    ];
    for (millis, text) in dates {
        let date = json!({"$date": {"$numberLong": millis.to_string()}});
        let input = json!({"a": date, "b": {"c": date}, "d": [date, {"e": date}]}).to_string();
        for format in ["csv", "tsv", "raw", "table"] {
            let cells = print(&["--format", format], &input);
            assert_eq!(cells.matches(text).count(), 4, "{cells}");
        }
    }
}

#[test]
fn a_table_aligns_numbers_and_is_whole_in_a_pipe() {
    let input = r#"{"_id":"日本","n":1.25,"at":{"$date":"2024-03-01T09:00:00Z"}} {"_id":"a\nb","n":100}"#;
    let expected = "\
┌──────┬────────┬──────────────────────────┐
│ _id  │      n │ at                       │
╞══════╪════════╪══════════════════════════╡
│ 日本 │   1.25 │ 2024-03-01T09:00:00.000Z │
│ a\\nb │ 100    │                          │
└──────┴────────┴──────────────────────────┘
";
    assert_eq!(print(&["--format", "table"], input), expected);
    let table = print(&["--format", "table"], &json!({"a": "x".repeat(70_000)}).to_string());
    assert_eq!(table.matches('x').count(), 70_000);
}

#[test]
fn tables_and_charts_fit_the_terminal() {
    let id = "0123456789abcdef0011feff";
    let row = |n: i32| json!({"_id": {"$oid": id}, "text": "長い words ".repeat(30), "n": n - 5, "list": vec![n; 40], "last": 1});
    for (columns, count) in [(1, 2), (30, 2), (60, 30), (200, 30)] {
        let input: String = (0..count).map(|n| format!("{}\n", row(n))).collect();
        for format in ["table", "chart"] {
            let shown = on_terminal(columns, false, &["--format", format], &input).text();
            let fits = shown.lines().all(|line| line.width() <= columns.into());
            assert!(
                columns == 1 || fits && shown.contains("last") && (format == "chart" || shown.contains(id)),
                "{shown}"
            );
        }
    }
}

#[test]
fn data_never_steers_the_terminal() {
    let input = json!({"\x1b[2J": "\x1b]0;x\x07\r\u{9b}\u{7f}\u{202e}", "n\u{2066}": 1}).to_string();
    assert_eq!(dumpq::base::terminal::printable("\u{200e}\u{200f}\n\u{61c}\r"), "\\u200e\\u200f\n\\u061c\\r");
    for format in ["json", "plain", "csv", "tsv", "raw", "table", "chart"] {
        let shown = on_terminal(100, false, &["--format", format], &input).text();
        assert!(
            shown.contains("\\u009b")
                && !shown.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{7f}', '\u{202e}', '\u{2066}']),
            "{shown:?}"
        );
    }
}

#[test]
fn json_is_coloured_on_a_terminal() {
    let line = "{\"a\":[1,\"b\"]}\n";
    let shown = on_terminal(80, true, &[], line).text();
    assert!(shown.contains("\x1b["));
    assert_eq!(anstream::adapter::strip_str(&shown).to_string(), line);
    assert_eq!(on_terminal(80, false, &[], line).text(), line);
}

#[test]
fn a_chart_has_bars_or_a_time_line() {
    let bars = print(&["--format", "chart"], r#"{"_id":"tea","count":8} {"_id":null,"count":4}"#);
    assert_eq!(bars, format!("count\ntea   8 {}\nnull  4 {}▌\n", "█".repeat(71), "█".repeat(35)));

    let days = r#"{"_id":"2024-03-05","n":40} {"_id":null,"n":1} {"_id":"2024-03-01","n":0}"#;
    let line = print(&["--format", "chart"], days);
    let lines: Vec<_> = line.lines().collect();
    assert!(lines[1].starts_with("40 ┤  ") && lines[13].starts_with(" 0 ┤") && lines[13].width() < 12, "{line}");
    assert_eq!(lines[15].split_whitespace().collect::<Vec<_>>(), ["2024-03-01", "2024-03-05"]);
    assert!(line.contains("not drawn: 1 of 3"));

    let scratch = Scratch::default();
    scratch.pipe(&["[]", "--format", "chart"], r#"{"a":"b"}"#).fails(1, &["numbers"]);
    for extreme in ["1.7e308", "5e-324", r#"{"$numberDouble":"NaN"}"#, "0"] {
        for label in ["2024-01", "x"] {
            let input = format!(r#"{{"_id":"{label}","n":{extreme}}} {{"_id":"2024-02","n":-1.7e308,"m":{extreme}}}"#);
            scratch.pipe(&["[]", "--format", "chart"], &input).bytes();
            scratch.pipe(&["[]", "-o", "a.svg"], &input).bytes();
        }
    }
}

#[test]
fn text_in_a_picture_stays_text() {
    let scratch = Scratch::default();
    scratch.pipe(&["[]", "-o", "a.svg"], r#"{"_id":"<script>&\u0001","n":1}"#).bytes();
    let picture = String::from_utf8(scratch.read("a.svg")).unwrap();
    assert!(picture.starts_with("<svg") && picture.contains(r">&lt;script&gt;&amp;\u0001<"), "{picture}");
}

#[test]
fn the_name_chooses_format_and_compression() {
    let scratch = Scratch::default();
    let long = format!("{{\"a\":\"{}\"}}\n", "x".repeat(1000)).repeat(2200) + &numbered(10);
    for name in ["a.json.gz", "a.bson.zst", "a.xz", "a.JSON.BZ2"] {
        for input in [&long[..], ""] {
            scratch.pipe(&["[]", "-o", name], input).bytes();
            assert!((1..100_000).contains(&scratch.read(name).len()));
            assert!(scratch.run(&["[]", name]).text() == input, "{name}");
        }
    }
    scratch.pipe(&["[]", "-o", "a.csv.gz"], numbered(2)).bytes();
    let mut sheet = String::new();
    flate2::read::MultiGzDecoder::new(&scratch.read("a.csv.gz")[..]).read_to_string(&mut sheet).unwrap();
    assert_eq!(sheet, "n\n0\n1\n");
}

#[test]
fn no_file_gets_a_false_name() {
    let scratch = Scratch::default();
    let write = |options: &[&str]| scratch.pipe(&[&["[]", "-o"], options].concat(), numbered(1));
    let refused = [
        (&["a.db"][..], ".db"),
        (&["a.json.SQLite3"], ".sqlite3"),
        (&["a.xml.gz"], ".xml"),
        (&["a.tar.zst"], ".tar"),
        (&["a.gz.xz"], ".gz"),
        (&["a.yaml", "--pretty"], ".yaml"),
        (&["a.parquet", "--format", "plain"], ".parquet"),
        (&["a.csv.lz4", "--format", "csv"], ".lz4"),
    ];
    for (options, ending) in refused {
        scratch.write(options[0], "old");
        write(options).fails(2, &[&format!("does not write {ending} files")]);
        assert_eq!(scratch.read(options[0]), b"old");
    }
    for (link, file) in [("one.json", "a.db"), ("two", "b.csv"), ("three.json", "b.json.gz")] {
        symlink(file, scratch.path(link)).unwrap();
        write(&[link]).fails(2, &["is a link to", file]);
    }
    for name in ["db", "a.txt", "a.log", "a.ndjson", "a.geojson", "shop.orders", "a.2024-03-01", "a.xml.json", "a."] {
        write(&[name]).bytes();
        assert_eq!(scratch.read(name), numbered(1).as_bytes());
    }
    write(&["a.xls", "--format", "tsv"]).bytes();
    assert_eq!(scratch.read("a.xls"), b"n\n0\n");
}

#[test]
fn a_file_is_replaced_only_on_success() {
    let scratch = Scratch::default();
    scratch.write("in.json", numbered(2000)).write("out/a.json", "old");
    scratch.pipe(&["[]", "-o", "out/a.json"], numbered(5) + "{]").fails(1, &[]);
    scratch.pipe(&["[]", "-o", "out/a.json", "--fail-empty"], "").fails(1, &["--fail-empty"]);
    shell(&scratch, "ulimit -f 1;", "[] in.json -o out/a.json").fails(1, &["cannot write out/a.json", "too large"]);
    scratch.run(&["[]", "in.json", "-o", "none/a.json"]).fails(1, &["cannot write none/a.json"]);
    scratch.run(&["[]", "in.json", "-o", "out"]).fails(1, &["directory"]);
    for signal in ["-INT", "-TERM", "-KILL"] {
        let mut child = scratch.interruptible(&["[]", "-o", "out/a.json"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        pipe.write_all(numbered(100_000).as_bytes()).unwrap();
        Command::new("sh")
            .args(["-c", &format!("kill {signal} {0}; sleep 0.1; kill -KILL {0}", child.id())])
            .status()
            .unwrap();
        assert!(!child.wait().unwrap().success());
    }
    assert_eq!(scratch.read("out/a.json"), b"old");
    assert_eq!(fs::read_dir(scratch.path("out")).unwrap().count(), 1);
}

#[test]
fn permissions_and_links_are_kept() {
    let scratch = Scratch::default();
    let mode = |name| fs::metadata(scratch.path(name)).unwrap().permissions().mode() & 0o777;
    scratch.write("in.json", "{}");
    symlink("real.json", scratch.path("link.json")).unwrap();
    shell(&scratch, "umask 027;", "[] in.json -o link.json").bytes();
    assert_eq!(mode("real.json"), 0o640);
    fs::set_permissions(scratch.path("real.json"), Permissions::from_mode(0o604)).unwrap();
    scratch.pipe(&["[]", "-o", "link.json"], numbered(1)).bytes();
    assert_eq!((mode("real.json"), scratch.read("real.json")), (0o604, numbered(1).into()));
    assert!(scratch.path("link.json").is_symlink());
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_keeps_its_acl_and_gains_none_from_its_folder() {
    use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
    const OWN: &str = "system.posix_acl_access";
    // The owner and one user may read and write, and the group may not, although the mode says 660.
    let granting = |user: u32| {
        let entries = [(0x01, 6, !0), (0x02, 6, user), (0x04, 0, !0), (0x10, 6, !0), (0x20, 0, !0)];
        let words = entries.into_iter().flat_map(|(tag, rights, id): (u32, u32, u32)| [tag | rights << 16, id]);
        [2].into_iter().chain(words).flat_map(u32::to_le_bytes).collect::<Vec<_>>()
    };
    let scratch = Scratch::default();
    let access = |name: &str| {
        let (path, mut acl) = (scratch.path(name), [0; 100]);
        let acl = getxattr(&path, OWN, &mut acl).ok().map(|size| acl[..size].to_vec());
        (acl, fs::metadata(path).unwrap().permissions().mode() & 0o7777)
    };
    let grant = |name, kind, user| setxattr(scratch.path(name), kind, &granting(user), XattrFlags::empty());
    match grant("", "system.posix_acl_default", 1001) {
        Err(rustix::io::Errno::NOTSUP) => return eprintln!("the temporary folder has no ACLs"),
        granted => granted.unwrap(),
    }
    let writes = [
        (&["[]", "-o", "a.json"][..], "a.json"),
        (&["{$out: 'a'}"], "dumpq-out/test/a.bson"),
        (&["{$out: 'b'}"], "dumpq-out/test/b.metadata.json"),
        (&["{$merge: 'c'}"], "dumpq-out/test/c.bson"),
    ];
    for (args, name) in writes {
        let write = || (scratch.pipe(args, "{}").bytes(), access(name)).1;
        assert_eq!(write(), (Some(granting(1001)), 0o660), "{name}");
        grant(name, OWN, 1002).unwrap();
        assert_eq!(write(), (Some(granting(1002)), 0o660), "{name}");
        removexattr(scratch.path(name), OWN).unwrap();
        fs::set_permissions(scratch.path(name), Permissions::from_mode(0o4640)).unwrap();
        assert_eq!(write(), (None, 0o640), "{name}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_cannot_be_written_is_found_before_the_input_is_read() {
    let scratch = Scratch::default();
    scratch.write("in.json", "{}\n{]\n").write("a.json", "old").write("b.json", "old");
    let sort = "'{$sort: {a: 1}}' in.json";
    shell(&scratch, "", &format!("{sort} -o /dev/fd/99")).fails(1, &["cannot write /dev/fd/99"]);
    shell(&scratch, "", &format!("{sort} -o /proc/a.json")).fails(1, &["cannot write /proc/a.json"]);

    // A user needs no privileges for mounts that only one process sees, but a system may have turned that off.
    let mount = r#"unshare --map-root-user --mount sh -c 'mount --bind b.json a.json && exec "$0" "$@"'"#;
    if shell(&scratch, mount, "--version").code == Some(0) {
        shell(&scratch, mount, &format!("{sort} -o a.json")).fails(1, &["cannot write a.json", "mount point"]);
    }
}

#[test]
fn an_input_is_never_replaced() {
    let scratch = Scratch::default();
    scratch.write("d/in.json", numbered(1)).write("d/other.json", numbered(1));
    symlink("d/in.json", scratch.path("link.json")).unwrap();
    for name in ["d/in.json", "d/../d/./in.json", "link.json"] {
        scratch.run(&["[]", "d/in.json", "-o", name]).fails(2, &[name, "input"]);
    }
    scratch.run(&[r#"{"$unionWith": "other"}"#, "d/in.json", "-o", "d/other.json"]).fails(2, &["input"]);
    shell(&scratch, "", "[] -o d/in.json < d/in.json").fails(2, &["input"]);
}

#[test]
fn devices_and_pipes_are_written_in_place() {
    let scratch = Scratch::default();
    scratch.write("in.json", "{}").write("log", "before\n");
    assert_eq!(scratch.run(&["[]", "in.json", "-o", "/dev/stdout"]).text(), "{}\n");
    assert_eq!(scratch.run(&["[]", "in.json", "-o", "/dev/null"]).text(), "");
    shell(&scratch, "", "[] in.json -o /dev/stdout >> log").bytes();
    assert_eq!(scratch.read("log"), b"before\n{}\n");
    assert_eq!(shell(&scratch, "mkfifo pipe; cat pipe &", "[] in.json -o pipe").text(), "{}\n");
    if cfg!(target_os = "linux") {
        shell(&scratch, "", "[] in.json > /dev/full").fails(1, &["cannot write standard output", "No space"]);
    }
}

#[test]
fn lines_arrive_at_once_and_a_closed_pipe_is_quiet() {
    for (format, expected) in [("json", "{\"n\":0}\n"), ("raw", "0\n")] {
        let scratch = Scratch::default();
        let mut command = scratch.command(&["[]", "--format", format]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut input, mut line) = (child.stdin.take().unwrap(), String::new());
        input.write_all(numbered(1).as_bytes()).unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, expected);
        while input.write_all(numbered(1000).as_bytes()).is_ok() {}
        assert_eq!(
            Run::from(child.wait_with_output().unwrap()),
            Run { code: Some(0), stdout: "".into(), stderr: "".into() }
        );
    }
}

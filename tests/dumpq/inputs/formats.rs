//! Telling formats from their bytes, in files and pipes.

use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use bson::doc;

use super::wrap::{COMPRESSIONS, bson, gzip, sample, sample_path};
use super::{COUNT, values};
use crate::support::{Run, Scratch};

const COPY: [&str; 3] = ["--format", "bson", "[]"];

#[track_caller]
fn reads_as(input: &[u8], expected: &[u8]) {
    let scratch = Scratch::default();
    scratch.write("input", input);
    assert!(scratch.run(&[&COPY[..], &["input"]].concat()).bytes() == expected);
    assert!(scratch.pipe(&COPY, input).bytes() == expected);
}

#[test]
fn compression_wraps_anything_in_layers_and_members() {
    let eight = sample("expect/eight-orders.bson");
    for compress in COMPRESSIONS {
        reads_as(&compress(&sample("json/utf16le-bom.json")), &eight);
        reads_as(&compress(&gzip(&sample("json/utf8-bom.json"))), &eight);
        reads_as(&compress(&sample("customers.archive")), &sample("expect/customers.bson"));
        reads_as(&[compress(&eight[..100]), compress(&eight[100..])].concat(), &eight);
        reads_as(&compress(b""), b"");
        let whole = compress(&eight);
        Scratch::default().pipe(&["[]"], &whole[..whole.len() - 9]).fails(1, &["standard input", "cut short"]);
        reads_as(&[compress(&eight[..100]), vec![0; 512], compress(&eight[100..]), vec![0; 9000]].concat(), &eight);
    }
    for kind in 0x50..=0x5f {
        reads_as(&[&[kind][..], b"\x2a\x4d\x18\x02\0\0\0no", &COMPRESSIONS[1](&eight)].concat(), &eight);
    }
    Scratch::default().pipe(&["[]"], (0..9).fold(eight, |bytes, _| gzip(&bytes))).fails(1, &["more than 8 times"]);
}

#[test]
fn a_bson_length_may_spell_a_signature() {
    for start in
        [b"\x1f\x8b\x08\0", b"\xef\xbb\xbf\0", b"\xff\xfe{\0", b"\xff\xfe\0\0", b"{}\n\0", b"[\0{\0", b"<\0\0\0"]
    {
        let document = bson([doc! {"a": "x".repeat(u32::from_le_bytes(*start) as usize - 13)}]);
        assert!(document.starts_with(start));
        reads_as(&document, &document);
    }
}

#[test]
fn a_gzip_header_may_spell_the_start_of_a_document() {
    // Its time reads as a null field, its system and name as a second field, and its data as that one's length.
    let text = format!("{{\"a\":\"{}\"}}", "x".repeat(65_000));
    let mut encoder = flate2::GzBuilder::new()
        .mtime(0x0101_010a)
        .operating_system(3)
        .filename("a")
        .write(Vec::new(), flate2::Compression::none());
    encoder.write_all(text.as_bytes()).unwrap();
    reads_as(&encoder.finish().unwrap(), &bson([doc! {"a": "x".repeat(65_000)}]));
}

#[test]
fn text_may_spell_a_bson_length() {
    let expected = bson([doc! {"é": 1}]);
    for text in ["[\n\t\t{\"é\": 1}]", "\n\n\n\n\n{\"é\": 1}", "{\r\n\t\"é\": 1}"] {
        reads_as(text.as_bytes(), &expected);
        for mark in ["", "\u{feff}"] {
            let units = || mark.encode_utf16().chain(text.encode_utf16());
            reads_as(&units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &expected);
            reads_as(&units().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), &expected);
        }
    }
}

#[test]
fn other_formats_are_named() {
    let scratch = Scratch::default();
    let wired_tiger = [&b"\x41\xd8\x01\0\x01\0\0\0\xd8\x08\x23\xb7"[..], &[0; 8180]].concat();
    let cases: [(&[u8], &str); 10] = [
        (&sample("bad/customers.csv"), "CSV"),
        (&sample("bad/log-text-first.archive"), "log text"),
        (b"name;city", "CSV"),
        (b"db.books.insertMany([\n{a: 1},\n])", "script that inserts"),
        (b"/* 1 */\nuse shop\ndb.getCollection(\"a\").insert({a: 1, b: 2});\n", "script that inserts"),
        (b"// Seeds.\nconst books = [\n  {a: 1},\n];", "script that inserts"),
        (&wired_tiger, "WiredTiger"),
        (b"<!DOCTYPE html>", "HTML"),
        (b"2025-03-01T10:00:00.000+0000\tconnected to: mongodb://db/\n{}\n", "--skip-invalid"),
        (b"\x89PNG\r\n\x1a\n\0\0", "no BSON, JSON"),
    ];
    for (content, name) in cases {
        scratch.write("input", content).run(&["[]", "input"]).fails(1, &["input: ", name]);
        scratch.pipe(&["[]"], gzip(content)).fails(1, &["standard input: ", name]);
    }
    scratch.run(&["[]", &sample_path("dump/shop/orders.metadata.json")]).fails(1, &["its directory, with -c orders"]);
    scratch.write("data/WiredTiger.wt", "").run(&["[]", "data"]).fails(1, &["data directory", "mongodump"]);
}

#[test]
fn a_banner_is_no_header_of_a_table() {
    for banner in
        ["about to fork, waiting\n", "one, two\nthree, four\n", &format!("well, then\n{}", "wait\n".repeat(2000))]
    {
        let (scratch, log) = (Scratch::default(), format!("{banner}{{\"a\": 1, \"b\": 2}}\n"));
        scratch.pipe(&[COUNT], &log).fails(1, &["line 1"]);
        assert_eq!(values(scratch.pipe(&["--format=raw", COUNT, "--skip-invalid"], log)), "1");
    }
}

#[test]
fn a_slow_pipe_prints_its_first_document_at_once() {
    let line = b"{\"a\":1}\n";
    let cases =
        [(b"{}\n".to_vec(), "{}"), (line.into(), "{\"a\":1}"), (gzip(line), "{\"a\":1}"), (bson([doc! {}]), "{}")];
    for (first, expected) in cases {
        let scratch = Scratch::default();
        let mut child = scratch.command(&["[]"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(&first).unwrap();
        let (stdout, (sender, lines)) = (child.stdout.take().unwrap(), std::sync::mpsc::channel());
        std::thread::spawn(move || sender.send(BufReader::new(stdout).lines().next()));
        let printed = lines.recv_timeout(Duration::from_secs(60));
        assert!(child.wait().unwrap().success());
        assert_eq!(printed.unwrap().unwrap().unwrap(), expected);
    }
}

#[test]
fn named_pipes_are_opened_in_turn() {
    let scratch = Scratch::default();
    let paths = ["a", "b"].map(|name| scratch.path(name));
    assert!(Command::new("mkfifo").args(&paths).status().unwrap().success());
    // More than a pipe holds, so the second is not opened before the first has been read.
    let text = format!("{{\"a\": \"{}\"}}\n", "x".repeat(1000)).repeat(3000);
    std::thread::spawn(move || paths.iter().for_each(|path| std::fs::write(path, &text).unwrap()));
    assert_eq!(values(scratch.run(&["--format=raw", COUNT, "a", "b"])), "6000");
}

#[test]
fn redirected_input_is_read_from_where_it_stands_and_never_replaced() {
    let scratch = Scratch::default();
    scratch.write("in.json", "header\n{\"a\":1}\n");
    let run = |args: &[&str]| {
        let mut file = std::fs::File::open(scratch.path("in.json")).unwrap();
        file.seek(SeekFrom::Start(7)).unwrap();
        Run::from(scratch.command(args).stdin(file).output().unwrap())
    };
    assert_eq!(run(&["[]"]).text(), "{\"a\":1}\n");
    run(&["[]", "-o", "./in.json"]).fails(2, &["in.json"]);
}

#[test]
fn nothing_is_no_dump() {
    let scratch = Scratch::default();
    assert_eq!(scratch.run(&["[]"]).text(), "");
    scratch.run(&["db.orders.find()"]).fails(1, &["standard input is empty", "orders"]);
    scratch.write("night.archive", "").run(&["[]", "-c", "orders", "night.archive"]).fails(1, &["is empty"]);
    assert_eq!(scratch.write("orders.bson", "").run(&["db.orders.find()", "orders.bson"]).text(), "");
}

#[test]
fn many_files_need_few_descriptors() {
    let scratch = Scratch::default();
    for n in 0..300 {
        let line = format!("{{\"n\": {n}}}").into_bytes();
        scratch.write(&format!("{n}.json"), if n % 2 == 0 { gzip(&line) } else { line });
    }
    let script = "ulimit -n 40 && \"$0\" -j 2 --format=raw '{$group: {_id: 0, n: {$sum: \"$n\"}}}' *.json";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_dumpq")]).current_dir(scratch.path(""));
    assert_eq!(values(shell.output().unwrap().into()), "0 44850");
}

//! Folders as backup tools leave them: every dump is found, and nothing else is taken for data.

use bson::doc;
use serde_json::json;
use zip::CompressionMethod::Deflated;

use super::wrap::{Files, archive, bson, checksum, gzip, numbered, s2, sample, spoil, tar, zip};
use super::{COUNT, values};
use crate::support::{Run, Scratch};

fn files<const N: usize>(list: [(&str, &[u8]); N]) -> Files {
    list.map(|(path, content)| (path.to_owned(), content.to_vec())).into()
}

/// Runs `args` on `files` as a folder, a zip file and a piped tar file.
fn each_form(files: &Files, args: &[&str]) -> [Run; 3] {
    let scratch = Scratch::default();
    files.iter().for_each(|(path, content)| _ = scratch.write(&format!("backup/{path}"), content));
    scratch.write("backup.zip", zip(files, Deflated));
    let run = |input| scratch.run(&[args, &[input]].concat());
    [run("backup"), run("backup.zip"), scratch.pipe(args, gzip(&tar(files)))]
}

#[track_caller]
fn gives(files: &Files, args: &[&str], expected: &str) {
    for run in each_form(files, &[args, &["--format=raw"]].concat()) {
        assert_eq!(values(run), expected);
    }
}

#[track_caller]
fn ends(files: &Files, args: &[&str], code: i32, parts: &[&str]) {
    for run in each_form(files, args) {
        run.fails(code, parts);
    }
}

#[test]
fn no_stray_file_hides_a_dump() {
    let (two, night) = (numbered(2), gzip(&archive(&[("shop", "a", &numbered(4))], 9)));
    let mut backup = files([
        ("README", b"Restore with care."),
        ("manifest.json", b"{\"host\": \"db1\"}"),
        ("logs/run.bson", &bson([doc! {"took": 5}])),
        ("2025/03/01/rs1/dump/shop/a.bson", &two),
        ("2025/03/01/rs1/dump/shop/a.metadata.json", b"{}"),
        ("rs2/night", &night),
        ("rs3.tgz", &gzip(&tar(&files([("shop/a.bson", &numbered(8)), ("shop/a.metadata.json", b"{}")])))),
        ("rs4.tgz", &gzip(&tar(&files([("shop/a.bson", &numbered(16))])))),
    ]);
    gives(&backup, &[COUNT], "30");
    gives(&backup, &[COUNT, "-c", "*"], "30");
    gives(&backup, &["[]", "-c", "manifest"], "db1");
    ends(&backup, &[COUNT], 0, &["4 dumps have shop.a"]);
    ends(&backup, &["verify"], 0, &["README is no part of any dump", "manifest.json is a note", "run.bson is a note"]);
    backup[3].1.pop();
    ends(&backup, &["verify"], 1, &["rs1/dump/shop/a.bson", "README"]);
    backup[5].1.truncate(30);
    ends(&backup[4..].to_vec(), &[COUNT], 1, &["night", "cut short"]);
}

#[test]
fn a_manifest_is_no_data_beside_any_dump() {
    let (three, manifest) = (numbered(3), ("manifest.json", &b"{\"files\": 1}"[..]));
    for dump in [("db/a.bson", &three[..]), ("night.gz", &gzip(&archive(&[("db", "a", &three)], 9)))] {
        gives(&files([manifest, dump]), &[COUNT, "-c", "*"], "3");
        ends(&files([dump, ("old.archive", b"Failed: no such host")]), &["verify"], 1, &["old.archive is no archive"]);
    }
}

#[test]
fn a_linked_folder_is_read_once() {
    let scratch = Scratch::default();
    scratch.write("all/monday/db/a.bson", numbered(2)).write("all/.snapshot/db/a.bson", numbered(2));
    std::os::unix::fs::symlink("monday", scratch.path("all/latest")).unwrap();
    std::os::unix::fs::symlink("..", scratch.path("all/monday/up")).unwrap();
    assert_eq!(
        values(scratch.run(&["--format=raw", "{$project: {_id: '$$SOURCE.file'}}, {$skip: 1}", "all"])),
        "all/monday/db/a.bson"
    );
    scratch.run(&["verify", "all"]).fails(0, &[".snapshot is a hidden folder"]);
}

#[test]
fn twins_are_both_named() {
    let (one, packed) = (numbered(1), tar(&files([("db/a.bson", &numbered(1))])));
    let cases: [[(&str, &[u8]); 2]; 5] = [
        [("db/a.bson", &one), ("db/a.bson.zst", &one)],
        [("db/a.json", b"{}"), ("db/a.ndjson", b"{}")],
        [("db/a.metadata.json", b"{}"), ("db/a.metadata.json.gz", &gzip(b"{}"))],
        [("a/part-0.json", b"{}"), ("a/part-0.json.gz", &gzip(b"{}"))],
        [("db/a.bson", &one), ("db.tar", &packed)],
    ];
    for (case, code) in cases.into_iter().zip([1, 1, 1, 1, 2]) {
        let mut backup = files(case);
        backup.extend(files([("db/b.bson", &one)]));
        ends(&backup, &[COUNT, "-c", "a"], code, &["both", case[1].0]);
        gives(&backup, &[COUNT, "-c", "b"], "1");
    }
    ends(&files(cases[0]), &["verify"], 1, &["a.bson and", "a.bson.zst"]);
}

#[test]
fn a_compressed_file_of_no_bytes_is_damaged() {
    for name in ["db/a.bson.gz", "db/a.json.zst", "db/a.metadata.json.gz"] {
        for command in ["[]", "verify"] {
            ends(&files([(name, b"")]), &[command], 1, &[name, "no bytes"]);
        }
    }
    Scratch::default().write("a.bson.gz", "").run(&["[]", "a.bson.gz"]).fails(1, &["no bytes"]);
    ends(&files([("db/a.bson", b""), ("night.archive.gz", b"")]), &["verify"], 1, &["night.archive.gz is empty"]);
}

fn atlas() -> Files {
    let root = "exported_snapshots/org/project/cluster/2025-03-01T0900/1740819600";
    let orders = br#"{"indexes": [], "options": {"collation": {"locale": "en", "strength": 1}}}"#;
    let mut export = files([
        (".complete", br#"{"totalFiles": 16}"#),
        ("shop/empty/metadata.json", br#"{"indexes": []}"#),
        ("shop/orders/metadata.json", orders),
        ("shop/last/metadata.json", br#"{"options": {"viewOn": "users", "pipeline": [{"$skip": 1}]}}"#),
        ("shop/users/rs.0.json.gz", &gzip(b"{\"_id\": 1} {\"_id\": 2}")),
    ]);
    let part = |n| (format!("shop/orders/rs.{n}.json.gz"), gzip(format!("{{\"_id\": \"a{n}\"}}").as_bytes()));
    export.extend((0..11).map(part));
    export.into_iter().map(|(path, content)| (format!("{root}/{path}"), content)).collect()
}

#[test]
fn an_atlas_export_has_a_folder_for_each_collection() {
    let export = atlas();
    gives(&export, &["{$skip: 8}", "-d", "shop", "-c", "orders"], "a8 a9 a10");
    gives(&export, &["db.orders.find({_id: 'A3'})"], "a3");
    gives(&export, &["db.last.aggregate({$unionWith: 'empty'})"], "2");
    gives(&export, &[COUNT, "-c", "*"], "13");
    ends(&export, &["verify"], 0, &[]);
    let without = |end: &str| export.iter().filter(|(path, _)| !path.ends_with(end)).cloned().collect();
    ends(&without(".complete"), &["verify"], 1, &["unfinished"]);
    ends(&without("rs.10.json.gz"), &["verify"], 1, &["had 16 files, but 15"]);
    ends(&without("rs.4.json.gz"), &["db.orders.find()"], 1, &["rs.4 is missing"]);
    gives(&without("rs.4.json.gz"), &["db.orders.countDocuments()", "--skip-invalid"], "10");
    let mut repeated = export.clone();
    repeated[15].1 = gzip(b"{\"_id\": \"A0\"}");
    ends(&repeated, &["verify"], 1, &["(shop.orders): duplicate key"]);
    repeated[2].1.pop();
    ends(&repeated, &["db.orders.find()"], 1, &["the metadata of shop.orders"]);
}

#[test]
fn only_parts_make_one_collection() {
    let spark = files([
        ("a/_SUCCESS", b""),
        ("a/.part-00000-x.json.crc", b"crc"),
        ("a/part-00000-x.json", b"{}"),
        ("a/part-00002-x.json", b"{}"),
    ]);
    gives(&spark, &["db.a.countDocuments()"], "2");
    let years =
        files([("db/logs.2023.json", b"{}"), ("db/logs.2024.json", b"{}"), ("db/metadata.json", b"{\"x\": 1}")]);
    ends(&years, &["[]"], 2, &["logs.2023, logs.2024, metadata"]);
}

/// A backup with one replica set, whose files end in `ending`.
fn percona(ending: &str, compress: fn(&[u8]) -> Vec<u8>) -> Files {
    let (buckets, series) =
        (sample("dump/shop/system.buckets.readings.bson"), sample("dump/shop/readings.metadata.json"));
    let collections: [(_, _, &[u8]); 6] = [
        ("a", numbered(3), b"{}"),
        ("a.gz", numbered(15_000), b"{}"),
        ("b/c.json", numbered(5), b"{}"),
        ("readings", buckets, &series),
        ("empty", Vec::new(), b"{}"),
        ("view", Vec::new(), br#"{"options": {"viewOn": "a", "pipeline": [{"$limit": 1}]}}"#),
    ];
    let (mut backup, mut listed) = (Files::new(), Vec::new());
    for (name, content, metadata) in collections {
        let (crc, metadata) =
            (json!({"$numberLong": checksum(&content).to_string()}), str::from_utf8(metadata).unwrap());
        listed.push(json!({"db": "shop", "collection": name, "metadata": metadata, "size": content.len(), "crc": crc}));
        backup.extend((!content.is_empty()).then(|| (format!("night/rs0/shop.{name}{ending}"), compress(&content))));
    }
    backup.extend(files([
        ("night/rs0/metadata.json", json!({"concurrent_collections": 4, "namespaces": listed}).to_string().as_bytes()),
        ("night/rs0/meta.pbm", &bson([doc! {"version": "2"}])),
        (&format!("night/rs0/oplog/20250301090000-1.20250301090005-2{ending}"), &compress(&bson([doc! {"op": "n"}]))),
        ("night.pbm.json", br#"{"type": "logical", "status": "done", "replsets": [{"name": "rs0"}]}"#),
        (".pbm.init", b"2.8.0"),
    ]));
    backup
}

#[test]
fn perconas_metadata_says_which_file_is_which() {
    let readings = super::documents(&sample("expect/readings.bson")).len().to_string();
    let mut sliced = percona(".gz", gzip);
    let rest = sliced[1].1.split_off(1000);
    sliced.push((sliced[1].0.clone() + ".pbmpart.1", rest));
    for backup in [percona("", <[u8]>::to_vec), percona(".s2", s2), sliced] {
        let counts = [
            ("a", "3"),
            ("a.gz", "15000"),
            ("b/c.json", "5"),
            ("readings", &readings),
            ("empty", ""),
            ("view", "1"),
            ("oplog", "1"),
        ];
        for (name, count) in counts {
            gives(&backup, &[COUNT, "-c", name], count);
        }
        assert!(each_form(&backup, &["verify"]).iter().all(|run| run.code == Some(0) && run.stderr.is_empty()));
    }
    let scratch = Scratch::default();
    percona(".gz", gzip).iter().for_each(|(path, content)| _ = scratch.write(path, content));
    assert_eq!(values(scratch.run(&["--format=raw", COUNT, "night/rs0/shop.readings.gz"])), readings);
    scratch.run(&["[]", "night/rs0/metadata.json"]).fails(1, &["give its directory"]);
}

#[test]
fn a_bad_percona_backup_is_refused() {
    type Harm = fn(&mut Files);
    let cases: [(Harm, &str); 9] = [
        (|backup| backup[0].1 = numbered(2), "but the backup's metadata says"),
        (|backup| backup[0].1 = spoil(&numbered(3), "xxx"), "checksum"),
        (|backup| _ = backup.remove(0), "documents of shop.a is missing"),
        (|backup| backup.push((backup[0].0.clone() + ".zst", numbered(3))), "shop.a.zst"),
        (|backup| backup[4].1.truncate(200), "metadata.json"),
        (|backup| _ = backup.remove(4), "metadata.json"),
        (|backup| backup[7].1 = br#"{"status": "error"}"#.into(), "not finished"),
        (|backup| backup[7].1 = br#"{"replsets": [{"name": "rs0"}, {"name": "rs1"}]}"#.into(), "rs1 is missing"),
        (|backup| *backup = percona(".s2", |_| s2(b"")), "holds 0 bytes of documents"),
    ];
    for (harm, fault) in cases {
        let mut backup = percona("", <[u8]>::to_vec);
        harm(&mut backup);
        ends(&backup, &[COUNT, "-c", "a"], 1, &[fault]);
        ends(&backup, &["verify"], 1, &[fault]);
    }
}

#[test]
fn an_early_stop_still_meets_the_checksum() {
    let (many, args) = (numbered(15_000), ["{$limit: 1}", "-c", "a*", "--task-size=4K"]);
    let mut backup = percona("", <[u8]>::to_vec);
    backup[1].1 = spoil(&many, "xxx");
    ends(&backup, &["{$limit: 1}", "-c", "a.gz"], 1, &["checksum"]);
    let interleaved = archive(&[("db", "a", &many), ("db", "ab", &many)], 500);
    let zipped = zip(&files([("db/a.bson", &many)]), zip::CompressionMethod::Stored);
    for whole in [interleaved, zipped] {
        Scratch::default().pipe(&args, spoil(&whole, "xxx")).fails(1, &["checksum"]);
    }
}

#[test]
fn a_database_may_have_a_collection_named_oplog() {
    let backup = files([
        ("oplog.bson", &numbered(5)),
        ("app/oplog.bson", &numbered(2)),
        ("app/a.bson", &numbered(1)),
        ("shop/b.bson", b""),
    ]);
    gives(&backup, &[COUNT, "-c", "*"], "3");
    gives(&backup, &["db.a.aggregate([{$unionWith: 'oplog'}, {$count: 'n'}])"], "3");
    gives(&backup, &[COUNT, "-d", "shop", "-c", "oplog"], "5");
}

#[test]
fn long_names_of_time_series_are_told_apart_by_their_hash() {
    let (start, metadata) = ("s".repeat(229), sample("dump/shop/readings.metadata.json"));
    let buckets = |hash| format!("db/system.buckets.{}%24{hash}.bson", &start[..193]);
    let backup = files([
        (&format!("db/{start}1.metadata.json"), &metadata),
        (&format!("db/{start}2.metadata.json"), &metadata),
        (&buckets("9eTEvbzidhYYR7ra3Qxs10SJFFk"), b""),
        (&buckets("Co2eF_1OzA2gziHEJwext6TGEY0"), &sample("dump/shop/system.buckets.readings.bson")),
    ]);
    gives(&backup, &["{$limit: 1}, {$count: 'n'}", "-c", "*1"], "");
    gives(&backup, &["{$limit: 1}, {$count: 'n'}", "-c", "*2"], "1");
    ends(&backup[1..].to_vec(), &["verify"], 1, &["metadata of its time series is missing"]);
}

#[test]
fn without_metadata_a_plus_may_be_a_space() {
    let backup = files([("db/a+b.json", b"{\"x\": 1}"), ("db/c+d.bson", &bson([doc! {"x": 2}]))]);
    for (main, other) in [("a+b", "c d"), ("a b", "c+d")] {
        gives(&backup, &[&format!("{{$unionWith: '{other}'}}"), "-c", main], "1 2");
    }
}

#[test]
fn old_metadata_spells_regular_expressions_with_options() {
    let data = bson([doc! {"x": "Ann", "tags": ["Ab"]}, doc! {"x": "bob", "tags": ["b"]}]);
    let regex = r#"{"$regex": "^a", "$options": "i"}"#;
    for filter in [
        r#""x": R"#,
        r#""x": {"$in": [R]}"#,
        r#""x": {"$regex": R}"#,
        r#""tags": {"$elemMatch": R}"#,
        r#""tags": {"$all": [R]}"#,
    ] {
        let stages = format!(r#"[{{"$match": {{{}}}}}, {{"$project": {{"x": 1}}}}]"#, filter.replace('R', regex));
        let view = format!(r#"{{"options": {{"viewOn": "a", "pipeline": {stages}}}}}"#);
        gives(&files([("db/a.bson", &data), ("db/v.metadata.json", view.as_bytes())]), &["db.v.find()"], "Ann");
    }
}

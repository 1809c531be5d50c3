//! `ls`, `schema` and `verify`.

use bson::doc;
use serde_json::{Value, json};

use crate::inputs::wrap::{archive, bson, gzip, numbered, sample, sample_files, sample_path, spoil, tar, zip};
use crate::support::{Run, Scratch};

fn rows(run: &Run) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&run.stdout).into_iter().map(Result::unwrap).collect()
}

/// The values of `name`, one for each row.
fn column(run: &Run, name: &str) -> Value {
    rows(run).iter().map(|row| row[name].clone()).collect()
}

#[test]
fn ls_gives_kinds_counts_sizes_and_indexes() {
    let run = Scratch::default().run(&["ls", "-d", "shop", "-c", "*rs", &sample_path("dump")]).fails(0, &[]);
    assert_eq!(column(&run, "collection"), json!(["customers", "orders", "paid_orders"]));
    let orders = json!({
        "db": "shop", "collection": "orders", "kind": "collection", "documents": 30,
        "bytes": sample("dump/shop/orders.bson").len(), "indexes": ["_id_", "status_1_at_-1"],
    });
    let view = json!({"db": "shop", "collection": "paid_orders", "kind": "view", "viewOn": "orders"});
    assert_eq!(rows(&run)[1..], [orders, view]);
}

#[test]
fn ls_counts_the_measurements_of_a_time_series() {
    let scratch = Scratch::default();
    let series = scratch.run(&["ls", "-c", "readings", &sample_path("dump")]);
    let both = scratch.run(&["ls", &sample_path("expect/readings.bson"), &sample_path("expect/empty.bson")]);
    assert_eq!(column(&series, "kind"), json!(["timeseries"]));
    assert_eq!(column(&both, "documents"), json!([rows(&series)[0]["documents"], 0]));
    assert_eq!(rows(&both)[1]["file"], sample_path("expect/empty.bson"));
}

/// With nowhere to keep a copy, a pipe can only have been read once.
#[test]
fn ls_and_verify_read_any_container_in_one_pass() {
    let (scratch, files) = (Scratch::default(), sample_files("dump"));
    scratch.write("dump.zip", zip(&files, zip::CompressionMethod::Deflated));
    for command in ["ls", "verify"] {
        let run = |input: &str, piped: Vec<u8>| {
            scratch.pipe(&[command, "-d", "shop", "--temp-dir=nowhere", input], piped).text()
        };
        let expected = run(&sample_path("dump"), Vec::new());
        assert_eq!(expected.lines().count(), 7);
        assert_eq!(run("dump.zip", Vec::new()), expected);
        for container in [gzip(&tar(&files)), sample("all.archive"), sample("interleaved.archive.gz")] {
            assert_eq!(run("-", container), expected);
        }
    }
}

#[test]
fn verify_finds_every_bad_sample() {
    let scratch = Scratch::default();
    for (name, _) in sample_files("bad") {
        scratch.run(&["verify", &sample_path(&name)]).fails(1, &[&name]);
    }
    scratch.run(&["verify"]).fails(1, &["standard input is empty"]);
}

#[test]
fn verify_lists_all_the_damage_of_an_archive() {
    let (sound, marked) = (numbered(3), bson([doc! {"a": "mark"}]));
    let broken = [&sound[..], b"\x08\0\0\0\x63a\0\0", &sound].concat();
    let collections = [("db", "a", &marked[..]), ("db", "b", &sound), ("db", "c", &broken), ("db", "d", &numbered(50))];
    let whole = spoil(&archive(&collections, 10), "mark");
    let (scratch, cut) = (Scratch::default(), &whole[..whole.len() - 300]);
    let faults = ["(db.a", "checksum", "(db.c)", "unknown type", "cut short", "db.d is incomplete"];
    assert_eq!(column(&scratch.pipe(&["verify"], cut).fails(1, &faults), "ok"), json!([false, true, false, false]));
    scratch.pipe(&["ls"], cut).fails(1, &["checksum", "--skip-invalid"]);
    assert_eq!(rows(&scratch.pipe(&["ls", "--skip-invalid"], cut).fails(0, &faults))[2]["documents"], 6);
}

#[test]
fn verify_names_damage_in_each_file_of_a_directory() {
    let scratch = Scratch::default();
    scratch.write("db/a.json", "{\"a\": 1}\n{\"a\" 1}\n".repeat(25)).write("db/b.json", "{}\n{\"b\": }\n{}\n");
    scratch.write("db/c.metadata.json", "{}").write("db/d.bson", "").write("db/d.metadata.json", "{");
    let faults = ["a.json, line 20", "15 more", "b.json, line 2", "db.c is missing", "d.metadata.json"];
    assert_eq!(column(&scratch.run(&["verify", "db"]).fails(1, &faults), "documents"), json!([25, 2, 0, 0]));
}

#[test]
fn schema_gives_types_presence_range_and_example() {
    let input = r#"{"n": 5, "tags": ["b", "a"], "o": {"x": null}} {"n": 2.5, "o": {}} {"n": 9, "tags": [{"k": true}]}"#;
    let expected = [
        json!({"path": "n", "types": "int 2, double 1", "count": 3, "percent": 100.0, "min": 2.5, "max": 9, "example": 5}),
        json!({"path": "tags", "types": "array", "count": 2, "percent": 66.6}),
        json!({"path": "tags[]", "types": "string 2, object 1", "count": 3, "min": "a", "max": "b", "example": "b"}),
        json!({"path": "tags[].k", "types": "bool", "count": 1, "percent": 100.0, "min": true, "max": true, "example": true}),
        json!({"path": "o", "types": "object", "count": 2, "percent": 66.6}),
        json!({"path": "o.x", "types": "null", "count": 1, "percent": 50.0}),
    ];
    assert_eq!(rows(&Scratch::default().pipe(&["schema"], input)), expected);
}

#[test]
fn schema_sees_views_and_time_series_as_a_query_does() {
    let paths = |name| column(&Scratch::default().run(&["schema", "-c", name, &sample_path("all.archive")]), "path");
    assert_eq!(paths("paid_orders"), json!(["_id", "no", "total"]));
    assert_eq!(paths("readings")[1], "fridge");
}

#[test]
fn schema_folds_names_that_are_data_however_the_input_is_cut() {
    let document = |n: i32| {
        let score = doc! {["a", "b", "c"][n as usize % 3]: n, "text": "é".repeat(n as usize % 50)};
        doc! {"byName": {format!("user{}", n / 2): score}, "byId": {format!("{:024x}", n % 3): n}}
    };
    let scratch = Scratch::default();
    scratch.write("in.bson", bson((0..1500).map(document)));
    let whole = scratch.run(&["schema", "in.bson", "-j", "1"]);
    let paths = ["byName", "byName.*", "byName.*.a", "byName.*.text", "byName.*.b", "byName.*.c", "byId", "byId.*"];
    assert_eq!(column(&whole, "path"), json!(paths));
    assert_eq!(column(&whole, "count"), json!([1500, 1500, 500, 1500, 500, 500, 1500, 1500]));
    assert_eq!(rows(&whole)[3]["max"], "é".repeat(30) + "…");
    for size in ["300", "7000", "70000"] {
        assert_eq!(scratch.run(&["schema", "in.bson", "-j", "3", "--task-size", size]), whole);
    }
}

#[test]
fn verify_goes_on_past_a_bad_member_of_a_piped_tar_file() {
    let sound = gzip(&numbered(5000));
    let damaged = [&sound[..300], &[0xff; 9], &sound[300..]].concat();
    let files = vec![("db/a.bson.gz".into(), damaged), ("db/b.bson.gz".into(), sound)];
    let run = Scratch::default().pipe(&["verify"], tar(&files)).fails(1, &["db/a.bson.gz"]);
    assert_eq!((column(&run, "ok"), &rows(&run)[1]["documents"]), (json!([false, true]), &json!(5000)));
}

#[test]
fn verify_fails_what_a_server_would_refuse() {
    let blind = r#"{"options": {"collation": {"locale": "en", "strength": 2}}}"#;
    let index = |more: &str| format!(r#"{{"indexes": [{{"key": {{"k": 1}}, "name": "k_1", "unique": true{more}}}]}}"#);
    let nested = |levels| (0..levels).fold(doc! {}, |inner, _| doc! {"a": inner});
    let cases = [
        ("{}", vec![doc! {"_id": 1}, doc! {"_id": 2}, doc! {"_id": 1.0}], "several documents have _id 1"),
        ("{}", vec![doc! {"_id": "a"}, doc! {"_id": "A"}, doc! {}, doc! {}, nested(180)], ""),
        (blind, vec![doc! {"_id": "a"}, doc! {"_id": "A"}], "several documents have _id \"A\""),
        (r#"{"options": {"autoIndexId": false}}"#, vec![doc! {"_id": 1}, doc! {"_id": 1}], ""),
        (&index(""), vec![doc! {"k": [1, 2]}, doc! {"k": 2}], "several documents have k 2"),
        (&index(", \"sparse\": true"), vec![doc! {"k": [1, 1]}, doc! {}, doc! {}], ""),
        ("{}", vec![doc! {"_id": [1]}], "an _id cannot be"),
        ("{}", vec![doc! {"a": "x".repeat(16 << 20)}], "a server stores 16 MiB"),
        ("{}", vec![nested(181)], "180 levels"),
        (r#"{"indexes": [{"name": "k_1"}]}"#, vec![doc! {}], "index"),
    ];
    let scratch = Scratch::default();
    for (metadata, documents, fault) in cases {
        let run =
            scratch.write("db/a.metadata.json", metadata).write("db/a.bson", bson(documents)).run(&["verify", "db"]);
        assert_eq!(column(&run.fails(i32::from(!fault.is_empty()), &[fault]), "ok"), json!([fault.is_empty()]));
    }
}

/// The documents are too large to keep, and pass before their metadata.
#[test]
fn verify_finds_repeats_in_a_tar_stream_in_little_memory() {
    let document = |n: i32| doc! {"_id": format!("id{n}"), "k": n.min(39_998)};
    let data = bson((0..40_000).map(document).chain([doc! {"_id": "ID7", "k": -1}]));
    let packed = |metadata: &str| {
        gzip(&tar(&vec![("db/a.bson".into(), data.clone()), ("db/a.metadata.json".into(), metadata.into())]))
    };
    let (scratch, args) = (Scratch::default(), ["verify", "--memory=1M"]);
    scratch.pipe(&args, packed("{}")).bytes();
    scratch.pipe(&args, packed(r#"{"options": {"collation": {"locale": "en", "strength": 2}}}"#)).fails(1, &["ID7"]);
    let unique = packed(r#"{"indexes": [{"key": {"k": 1}, "unique": true}]}"#);
    scratch.write("backup", &unique).run(&["verify", "--memory=1M", "backup"]).fails(1, &["k 39998"]);
    scratch.pipe(&args, unique).fails(0, &["unique indexes of db.a are not checked"]);
}

#[test]
fn verify_fails_what_restores_nothing() {
    let scratch = Scratch::default();
    scratch.pipe(&["verify"], archive(&[("admin", "system.version", &numbered(1))], 1)).fails(1, &["no collections"]);
    scratch.write("dump/prelude.json", "{}").run(&["verify", "dump"]).fails(1, &["no .bson"]);
    scratch.write("dump/db/a.bson", "").run(&["verify", "dump"]).bytes();
    scratch
        .write("dump/b.archive", archive(&[], 1))
        .run(&["verify", "dump"])
        .fails(1, &["b.archive holds no collections"]);
}

#[test]
fn verify_puts_the_cause_first() {
    let whole = archive(&[("db", "a", &numbered(50)), ("db", "b", &numbered(50))], 30);
    let packed = tar(&vec![("db/a.metadata.json".into(), "{}".into()), ("db/a.bson".into(), numbered(50))]);
    for cut in [&whole[..4500], &gzip(&whole)[..500], &packed[..1024]] {
        let run = Scratch::default().pipe(&["verify"], cut).fails(1, &[]);
        assert!(run.stderr.lines().next().unwrap().contains("cut short"), "{}", run.stderr);
    }
}

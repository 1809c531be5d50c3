//! Which collection a name stands for.

use bson::doc;

use super::wrap::{archive, bson, sample_path};
use super::{COUNT, values};
use crate::support::Scratch;

/// Runs `pipeline` with the words of `args`, and gives the `x` of each result.
fn xs(scratch: &Scratch, pipeline: &str, args: &str) -> String {
    let pipeline = format!("{pipeline}, {{$project: {{_id: 0, x: 1}}}}");
    values(scratch.run(&["--format=raw", &pipeline].into_iter().chain(args.split(' ')).collect::<Vec<_>>()))
}

const ALL: &str = "{$match: {}}";

/// Each collection has one document, whose `x` is its own path.
fn with_collections(paths: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    for path in paths {
        scratch.write(&format!("{path}.bson"), bson([doc! {"x": path}])).write(&format!("{path}.metadata.json"), "{}");
    }
    scratch
}

#[test]
fn patterns_and_several_dumps_make_one_collection() {
    let scratch = with_collections(&["mon/t1/a", "mon/t1/b", "mon/t2/a", "mon/t2/b", "mon/u/b", "mon/u/*", "tue/t1/a"]);
    assert_eq!(xs(&scratch, ALL, "-d t* -c a tue mon"), "tue/t1/a mon/t1/a mon/t2/a");
    assert_eq!(xs(&scratch, ALL, "-d t1 -c ? mon"), "mon/t1/a mon/t1/b");
    assert_eq!(xs(&scratch, ALL, "-d u -c * mon"), "mon/u/*");
    assert_eq!(xs(&scratch, ALL, "tue"), "tue/t1/a");
    assert_eq!(xs(&scratch, "{$unionWith: 'b'}", "-d t* -c a mon"), "mon/t1/a mon/t2/a mon/t1/b mon/t2/b");
    assert_eq!(xs(&scratch, "{$replaceWith: {x: '$$SOURCE.file'}}", "tue"), "tue/t1/a.bson");
    scratch.run(&["[]", "-d", "t1", "-c", "b", "mon", "tue"]).fails(2, &["tue has no collection b in t1; it has a"]);
}

#[test]
fn a_wrong_name_lists_what_is_there() {
    let scratch = Scratch::default();
    for input in ["dump", "all.archive.gz"].map(sample_path) {
        let run = |args: &[&str]| scratch.run(&[args, &[&input]].concat());
        run(&["[]"]).fails(2, &["choose with -c", "depot.stock", "shop.orders"]);
        run(&["[]", "-c", "orders"]).fails(2, &["choose with -d: depot.orders, shop.orders"]);
        run(&["[]", "-d", "shoq"]).fails(2, &["no database shoq", "depot", "did you mean shop?"]);
        run(&["[]", "-d", "shop", "-c", "ordrs"]).fails(2, &["customers, empty", "did you mean orders?"]);
        run(&["{$unionWith: 'customer'}", "-c", "empty"]).fails(2, &["did you mean customers?", "--from"]);
        run(&["{$unionWith: 'stock'}", "-c", "empty"]).fails(2, &["no collection stock in shop"]);
    }
    scratch.run(&["[]", "-d", "depot", "-c", "orders", &sample_path("dump/shop")]).fails(2, &["no database depot"]);
}

#[test]
fn the_oplog_is_a_collection_only_by_name() {
    let scratch = Scratch::default();
    let count = |args: &[&str]| scratch.run(&[&[COUNT], args].concat()).text();
    let entries = count(&[&sample_path("expect/oplog.bson")]);
    assert_eq!(count(&["-c", "oplog", &sample_path("dump-oplog")]), entries);
    assert_eq!(count(&["-d", "depot", "-c", "oplog", &sample_path("oplog.archive")]), "{\"n\":12}\n");
    let scratch = with_collections(&["dump/db/a", "dump/admin/system.version", "dump/oplog"]);
    assert_eq!(xs(&scratch, ALL, "dump"), "dump/db/a");
}

#[test]
fn loose_files_find_their_neighbours_and_metadata() {
    let scratch = with_collections(&["db/a", "db/b"]);
    scratch.write("db/b.json", "{\"x\": \"export\"}").write("db/c+d.json", "{\"x\": \"c\"}");
    assert_eq!(xs(&scratch, "{$unionWith: 'b'}, {$unionWith: 'c+d'}", "db/a.bson"), "db/a db/b c");
    let statement = "db.pubs.aggregate({$unionWith: 'pubs'})";
    assert_eq!(values(scratch.run(&["--format=raw", statement, "db/a.bson"])), "db/a db/a");
    assert_eq!(values(scratch.pipe(&["--format=raw", statement], "{\"x\": 1}")), "1 1");
    assert_eq!(xs(&scratch, "{$match: {x: 'DB/A'}}", "db/a.bson"), "");
    scratch.write("db/a.metadata.json", r#"{"options": {"collation": {"locale": "en", "strength": 1}}}"#);
    assert_eq!(xs(&scratch, "{$match: {x: 'DB/A'}}", "db/a.bson"), "db/a");
    scratch.run(&["[]", "db/b.bson", "db/a.bson"]).fails(0, &["the collation of db.a in db/a.bson is not used"]);
}

#[test]
fn from_names_a_file_or_a_collection_of_another_dump() {
    let scratch = with_collections(&["new/db/a", "old/db/a", "old/db/b.c", "old/other/a"]);
    scratch.write("night", archive(&[("db", "z", &bson([doc! {"x": "night"}]))], 1));
    let cases = [
        ("old/db/b.c.bson", "old/db/b.c"),
        ("old#other.a", "old/other/a"),
        ("old#db.b.c", "old/db/b.c"),
        ("old#b.c", "old/db/b.c"),
        ("old/other", "old/other/a"),
        ("night", "night"),
    ];
    for (path, expected) in cases {
        assert_eq!(
            xs(&scratch, "{$limit: 1}, {$skip: 1}, {$unionWith: 'then'}", &format!("new --from then={path}")),
            expected
        );
    }
    scratch.run(&["{$unionWith: 'then'}", "new", "--from", "then=old#db.q"]).fails(2, &["no collection q in db"]);
    scratch.run(&["{$unionWith: 'then'}", "new", "--from", "then=old"]).fails(2, &["#DB.COLLECTION", "a, b.c"]);
    scratch.run(&["[]", "new", "--from", "old"]).fails(2, &["NAME=PATH"]);
}

#[test]
fn views_stand_on_views() {
    let scratch = with_collections(&["db/a"]);
    let view = |name: &str, base: &str| {
        let stage = format!(r#"{{"$set": {{"x": {{"$concat": ["$x", "+{name}"]}}}}}}"#);
        scratch.write(
            &format!("db/{name}.metadata.json"),
            format!(r#"{{"options": {{"viewOn": "{base}", "pipeline": [{stage}]}}}}"#),
        )
    };
    view("v", "a");
    assert_eq!(xs(view("w", "v"), ALL, "db -c w"), "db/a+v+w");
    assert_eq!(xs(&scratch, ALL, "db -c *"), "db/a");
    view("v", "gone").run(&["[]", "db", "-c", "w"]).fails(1, &["db.v is a view on gone"]);
    view("v", "w").run(&["[]", "db", "-c", "w"]).fails(1, &["circle"]);
    scratch.write("db/lost.metadata.json", "{}").run(&["[]", "db", "-c", "lost"]).fails(1, &["db.lost is missing"]);
    scratch.write("db/a.metadata.json", "{\"options").run(&["[]", "db", "-c", "a"]).fails(1, &["a.metadata.json"]);
}

#[test]
fn a_name_too_long_for_a_file_is_in_the_metadata() {
    let (name, stem) = ("é".repeat(60), format!("{}%24{}", &"%C3%A9".repeat(60)[..208], "h".repeat(27)));
    let scratch = Scratch::default();
    scratch.write(&format!("db/{stem}.bson"), bson([doc! {"x": 1}]));
    scratch.write(&format!("db/{stem}.metadata.json"), format!("{{\"collectionName\": \"{name}\"}}"));
    assert_eq!(xs(&scratch, ALL, &format!("db -c {name}")), "1");
}

#[test]
fn no_part_of_an_input_is_replaced() {
    let scratch = with_collections(&["dump/db/a", "dump/db/b", "else/c"]);
    std::fs::hard_link(scratch.path("dump/db/b.bson"), scratch.path("link.bson")).unwrap();
    let cases = [
        "[] dump -c a -o link.bson",
        "[] dump -c a -o dump/db/../db/b.metadata.json",
        "[] dump/db/a.bson -o dump/db/a.metadata.json",
        "{$unionWith:'b'} dump/db/a.bson -o dump/db/b.bson",
        "[] dump/db/a.bson --from c=else -o else/c.bson",
    ];
    for args in cases {
        scratch.run(&args.split(' ').collect::<Vec<_>>()).fails(2, &["input"]);
    }
    scratch.run(&["[]", "dump", "-c", "a", "-o", "dump/db/new.json"]).bytes();
    scratch.run(&["[]", "dump/db/a.bson", "-o", "dump/db/new.json"]).bytes();
}

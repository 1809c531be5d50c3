//! Fuzz targets for dumpq's readers. `READER` chooses one, so that all share one build.

#![no_main]

use std::fs::{self, File};
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::Result;
use bstr::ByteSlice;
use dumpq::base::error::message;
use dumpq::exec::{self, Env, Runtime, Stream};
use dumpq::index::Parts;
use dumpq::input::{self, Bytes, Catalog, Feed, Format, Origin, Piece};
use dumpq::value::json;
use dumpq::lang::plan::{Compiler, Plan};
use dumpq::scan::{self, Reading};
use dumpq::syntax::Texts;
use dumpq::value::{Array, Collation, Needs, bson};
use tempfile::TempDir;

libfuzzer_sys::fuzz_target!(|data: &[u8]| READER(data));

static READER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("READER").as_deref() {
    Ok("bson") => |data| documents(data, Format::Bson),
    Ok("json") => |data| documents(data, Format::Text),
    Ok("archive") => |data| _ = archive(data),
    Ok("series") => |data| _ = series(data),
    Ok("pipeline") => pipeline,
    Ok("index") => |data| _ = index(data),
    _ => panic!("set READER to bson, json, archive, series, pipeline or index"),
});

/// A file and a pipe are cut into tasks in different ways, and must give the same documents.
fn documents(data: &[u8], format: Format) {
    let path = save("documents", data);
    let read = |bytes, reading: &Reading, skips_invalid| {
        let feed = Feed { origin: Origin::default(), format, bytes };
        print(scan::stream_feeds([Ok(feed)].into_iter(), reading, env(skips_invalid))).ok()
    };
    let file = || Bytes::File(File::open(&path).unwrap(), 0);
    let pipe = Bytes::Stream(Box::new(Cursor::new(data.to_vec())));
    let whole = read(file(), &Reading::everything(), false);
    assert!(whole == read(pipe, &Reading::everything(), false), "a file and a pipe differ");

    let mut needs = Needs::default();
    needs.add(&[b"_id"]);
    needs.add(&[b"items", b"qty"]);
    let pruned = read(file(), &Reading { needs, ..Reading::everything() }, false);
    assert!(pruned.is_some() || whole.is_none(), "reading fewer fields finds more damage");
    let salvaged = read(file(), &Reading::everything(), true);
    assert!(salvaged == whole || whole.is_none(), "a sound document is skipped");
}

/// Reads every collection of any container, as `dumpq verify` does.
fn archive(data: &[u8]) -> Result<()> {
    let env = env(data.len() % 2 == 1);
    let catalog = Catalog::open(&[save("archive", data)], input::Options::default(), env)?;
    let read = |piece: Piece| _ = print(scan::stream_feeds([piece.feed].into_iter(), &Reading::everything(), env));
    let surveys = catalog.survey(read, |_| false, |_| None)?;
    for (stored, _) in surveys.iter().flat_map(|survey| &survey.collections) {
        _ = stored.metadata();
    }
    Ok(())
}

/// Unpacks `data` as the buckets of a time series.
fn series(data: &[u8]) -> Result<Vec<u8>> {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
        save("series.metadata.json", br#"{"options": {"timeseries": {"timeField": "t", "metaField": "m"}}}"#);
        Catalog::open(&[save("series.bson", b"")], input::Options::default(), env(false)).unwrap()
    });
    let collection = CATALOG.main().unwrap();
    assert!(collection.unpacker().is_some());
    save("series.bson", data);
    let plan = Compiler::new(&CATALOG, Collation::BINARY, 0).plan(Some(collection), Array::EMPTY.into())?;
    print(plan.run(env(false))?)
}

/// Parses, compiles and optimises. Nothing is run, since a pipeline may write files.
fn pipeline(data: &[u8]) {
    static CATALOG: LazyLock<Catalog> =
        LazyLock::new(|| Catalog::open(&[save("books.json", b"{}")], input::Options::default(), env(false)).unwrap());
    let mut texts = Texts::default();
    let planned = texts.statement("", data.to_vec().leak()).and_then(|statement| {
        Compiler::new(&CATALOG, Collation::BINARY, 0).plan(CATALOG.main().ok(), statement.stages)
    });
    match planned {
        Ok(mut plan) => {
            plan.optimize(Needs::whole());
            plan.explain();
        }
        Err(error) => _ = (message(&error), texts.excerpt(&error)),
    }
}

/// Queries the sample archive through an index made of `data`, in which a line `--` ends a part. Checksums would turn
/// nearly every input away, so they are added here: `@N@` stands for the part with that number, and the last is the root.
fn index(data: &[u8]) -> Result<()> {
    const QUERIES: [&str; 4] = [
        "{$match: {$or: [{key: {$in: [1, 'a', null]}}, {_id: {$gt: 280}}, {key: /^k/}]}}",
        "{$sort: {_id: -1}}, {$limit: 2}",
        "{$count: 'n'}",
        "{$skip: 290}",
    ];
    static PLANS: LazyLock<[Plan; 4]> = LazyLock::new(|| {
        let archive = save("indexed.archive.gz", include_bytes!("../../tests/data/index/v1.archive.gz"));
        let options = input::Options { collection: Some("v1".into()), ..Default::default() };
        let catalog = &*Box::leak(Box::new(Catalog::open(&[archive], options, env(false)).unwrap()));
        QUERIES.map(|text| {
            let stages = Texts::default().statement("", text.as_bytes()).unwrap().stages;
            let mut plan = Compiler::new(catalog, Collation::BINARY, 0).plan(catalog.main().ok(), stages).unwrap();
            plan.optimize(Needs::whole());
            plan
        })
    });
    let (mut file, mut names, mut root) = (Vec::new(), Vec::<Vec<u8>>::new(), None);
    let mut parts = Parts::begin(|bytes: &[u8]| Ok(file.extend(bytes)))?;
    for text in data.split_str("\n--\n") {
        let named = |piece| names.get(str::from_utf8(piece).ok()?.parse::<usize>().ok()?).cloned();
        let is_json = matches!(text, [b'{', b'"', ..] | [b'[', b'{' | b'@', ..]);
        let pieces = text.split_str("@").map(|piece| named(piece).unwrap_or(piece.to_vec()));
        let part = parts.add(&if is_json { pieces.flatten().collect() } else { text.to_vec() })?;
        names.push(serde_json::to_vec(root.insert(part))?);
    }
    root.map(|root| parts.end(root)).transpose()?;
    for plan in &*PLANS {
        // An index that has proved damaged is not tried again until its input is another.
        File::open(save("indexed.archive.gz.dqi", &file).with_extension(""))?.set_modified(SystemTime::now())?;
        _ = plan.run(env(false)).and_then(print);
    }
    Ok(())
}

/// The documents as JSON and as BSON, which must be sound.
fn print(stream: Stream) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    stream.for_each(&mut |row| {
        json::write(row.document.into(), json::Style::RELAXED, &mut out);
        let start = out.len();
        bson::write_document(row.document, &mut out);
        bson::check(&out[start..]).expect("what was read is written as unsound BSON");
        Ok(())
    })?;
    Ok(out)
}

/// Tasks are tiny, so that a small input has many boundaries.
fn env(skip_invalid: bool) -> Env<'static> {
    static RUNTIMES: LazyLock<[Env<'static>; 2]> = LazyLock::new(|| {
        [false, true].map(|skip_invalid| {
            let options = exec::Options { threads: Some(1), task_size: Some(256), skip_invalid, ..Default::default() };
            Runtime::start(options)
        })
    });
    RUNTIMES[usize::from(skip_invalid)]
}

fn save(name: &str, data: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
    let path = FOLDER.path().join(name);
    fs::write(&path, data).unwrap();
    path
}

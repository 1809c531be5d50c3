//! Fuzz targets for dumpq's readers. `READER` chooses one, so that all share one build.

#![no_main]

use std::fs::{self, File};
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use dumpq::base::error::message;
use dumpq::exec::{self, Env, Runtime, Stream};
use dumpq::input::{self, Bytes, Catalog, Feed, Format, Origin};
use dumpq::value::json;
use dumpq::lang::plan::Compiler;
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
    _ => panic!("set READER to bson, json, archive, series or pipeline"),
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
    let surveys = catalog.survey(|(): &mut (), piece| {
        _ = print(scan::stream_feeds([piece.feed].into_iter(), &Reading::everything(), env));
    })?;
    for (stored, ()) in surveys.iter().flat_map(|survey| &survey.collections) {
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

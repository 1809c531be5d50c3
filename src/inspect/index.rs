//! `dumpq index`: an index for each file of the inputs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::base::error::{Mark, message};
use crate::exec::parse_size;
use crate::index::{self, BLOCK_SIZE};
use crate::input::Home;
use crate::output::file::{Destination, create_directories};
use crate::scan::{self, Indexed, Unfit};
use crate::session::{Progress, Session};
use crate::value::{Arena, Document, Value};

/// How many of the fields of a collection's own indexes count.
const MOST_OWN: usize = 32;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// A field to find by its value, besides _id and those of the dump's own indexes
    #[arg(long, value_name = "PATH", value_parser = path)]
    on: Vec<String>,
    /// Cut the input into blocks of this size, to test that results do not depend on it
    #[arg(long, value_name = "SIZE", value_parser = parse_size, hide = true)]
    block_size: Option<usize>,
}

fn path(text: &str) -> Result<String> {
    ensure!(is_plain(text), "expected a path such as customer.id, with no name that is empty or a number");
    Ok(text.to_owned())
}

fn is_plain(path: &str) -> bool {
    path.split('.').all(|name| index::is_tracked(name.as_bytes()) && name != "$**")
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let runtime = session.env.runtime;
    if runtime.options.skip_invalid {
        return Err(anyhow!("--skip-invalid does not apply: only a sound input can be indexed")).usage();
    }
    let (mut written, mut unfit) = (Vec::new(), Vec::new());
    for homes in session.catalog.homes()? {
        let outcome = homes.map_err(|place| {
            let why = "only a file of its own can be: not a pipe, nor part of a tar file, zip file or Percona backup";
            anyhow!("{place} cannot be indexed: {why}").context(Unfit)
        });
        let outcome = outcome.and_then(|homes| {
            let name = homes[0].origin.file.clone();
            let index = Progress::during(&runtime.stats, || None, |_| write(&homes, options, session));
            Ok((index.with_context(|| format!("{name} cannot be indexed"))?, name))
        });
        match outcome {
            Ok(index) => written.push(index),
            Err(error) if error.is::<Unfit>() => unfit.push(error),
            Err(error) => return Err(error),
        }
    }
    if written.is_empty() && !unfit.is_empty() {
        return Err(unfit.remove(0));
    }
    unfit.iter().for_each(|error| runtime.warn(&message(error)));
    for path in options.on.iter().filter(|path| !written.iter().any(|((_, indexed), _)| indexed.found.contains(*path)))
    {
        runtime.warn(&format!("--on {path}: no document has this field"));
    }
    let arena = Arena::new();
    let rows = written.iter().map(|((path, Indexed { documents, blocks, bytes, .. }), file)| {
        let [documents, blocks, bytes] = [documents, blocks, bytes].map(|n| Value::integer(*n as i64));
        let (file, index) = (Value::from(&**file), Value::string(path.display().to_string(), &arena));
        Document::of(
            [("file", file), ("documents", documents), ("blocks", blocks), ("index", index), ("bytes", bytes)],
            &arena,
        )
    });
    session.print(rows.collect())
}

fn write(homes: &[Home], options: &Options, session: &Session) -> Result<(PathBuf, Indexed)> {
    let (input, folder) = (&homes[0].path, session.env.runtime.index_dir());
    if let Some(folder) = &folder {
        create_directories(folder).with_context(|| format!("cannot create {}", folder.display())).usage()?;
    }
    let path = index::location(input, folder.as_deref())?;
    // The input may owe its privacy to the folders that it lies in.
    let model: Option<&Path> = (folder.is_none() && !input.is_symlink()).then_some(input);
    let advice = if folder.is_none() { "--index-dir names another place for it" } else { "in --index-dir" };
    let file = Destination::derived(&path, model).map_err(|error| anyhow!("{} ({advice})", message(&error)))?;
    let keyed = homes.iter().map(|home| keyed(home, &options.on)).collect::<Result<Vec<_>>>()?;
    let block_size = options.block_size.unwrap_or(BLOCK_SIZE).min(16 << 20);
    let indexed = scan::write_index(homes, &keyed, block_size, |bytes| file.write(bytes), session.env)?;
    file.finish().map(|()| (path, indexed))
}

/// The paths whose values get a table.
fn keyed(home: &Home, asked: &[String]) -> Result<Vec<String>> {
    let indexes = home.stored.metadata()?.member("indexes");
    let keys = indexes.as_array().into_iter().flatten().flat_map(|index| index.member("key").as_document());
    // A text or geo index serves no equality.
    let fields = keys.flatten().filter(|field| field.value.as_str().is_none_or(|kind| kind == "hashed"));
    let own = fields.filter_map(|field| str::from_utf8(field.name).ok()).filter(|path| is_plain(path));
    Ok(own.take(MOST_OWN).chain(["_id"]).map(str::to_owned).chain(asked.iter().cloned()).collect())
}

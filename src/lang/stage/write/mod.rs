//! Stages that write a collection, as a dump under `--out-dir`. They change all of it or nothing.

mod entries;
mod merge;
mod name;
mod rules;
mod target;
mod unique;
mod update;

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};

use super::{Stage, StageEntry, Stages, one};
use crate::exec::{Env, Stream};
use crate::input::Catalog;
use crate::lang::plan::Compiler;
use crate::output::OutDir;
use crate::value::{Collation, Spec, equal, named};
use merge::Merge;
use name::Name;
pub use rules::check_id;
use target::Target;
pub use unique::Index;

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$out",
        "Writes the documents as a collection under --out-dir, in place of any earlier one.",
        (r#"{$match: {language: "English"}}, {$out: "english"}"#, "[]"),
        out,
    ),
    StageEntry::new(
        "$merge",
        "Inserts the documents into a collection under --out-dir, or updates those that match.",
        (r#"{$sortByCount: "$language"}, {$merge: {into: "languages", whenMatched: "replace"}}"#, "[]"),
        merge::build,
    ),
];

fn out(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let name = match spec {
        Spec::Document(_) => {
            let [db, collection, series] = named(spec, ["db", "coll", "timeseries?"])?;
            ensure!(
                series.is_nullish(),
                "dumpq does not write time series: leave timeseries out for a plain collection"
            );
            Name::new(c, Some(db), collection)?
        }
        _ => Name::new(c, None, spec)?,
    };
    Write::stage(c, name, None)
}

pub struct Write {
    name: Name,
    /// None for `$out`.
    merge: Option<Merge>,
    catalog: &'static Catalog,
    out_dir: OutDir,
    target: Option<Target>,
    repeats: bool,
}

impl Write {
    fn stage(c: &Compiler, name: Name, merge: Option<Merge>) -> Result<Stages> {
        if let Some(outer) = c.site.within.last() {
            anyhow::bail!("it cannot stand inside {outer}");
        }
        ensure!(c.site.is_last, "it can only be the last stage");
        one(Self { name, merge, catalog: c.catalog, out_dir: c.out_dir.clone(), target: None, repeats: false })
    }
}

impl Stage for Write {
    fn repeat(&mut self) {
        self.repeats = true;
    }

    fn written(&self) -> Option<u64> {
        Some(self.target.as_ref().map_or(0, |target| target.written.load(Relaxed)))
    }

    fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        let on = self.merge.as_ref().map_or(&[][..], |merge| &merge.on);
        let target = Target::open(&self.name, on, self.catalog, self.out_dir.clone(), self.repeats)?;
        let rules = target.rules()?;
        if let Some(merge) = &mut self.merge {
            merge.prepare(rules, env)?;
        }
        self.target = Some(target);
        Ok(())
    }

    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let target = self.target.as_ref().context("the stage was not prepared")?;
        match &self.merge {
            Some(merge) => merge.run(input, target, env)?,
            None => replace(input, target, env)?,
        }
        Ok(Stream::empty())
    }

    fn explain(&self) -> Vec<String> {
        let verb = if self.merge.is_some() { "updates" } else { "replaces" };
        vec![format!("{verb} {} in the out directory", self.name.file("bson").display())]
    }
}

fn replace<'p>(input: Stream<'p>, target: &Target, env: Env<'p>) -> Result<()> {
    let rules = target.rules()?;
    let documents = input.transform(env, move |row, emit| {
        let row = row.with_document(rules::with_id(row.document, row.arena)?);
        rules.validate(row.document, row.arena)?;
        emit(&row)
    });
    let data = target.write(documents, rules, env)?;
    target.out_dir.check_empty(data.documents.get() == 0)?;
    let lock = target.lock()?;
    ensure!(
        equal(target.rules()?.metadata.into(), rules.metadata.into(), Collation::BINARY),
        "another job changed the target's indexes or options meanwhile; run this one again"
    );
    target.commit(data, rules, lock, "")
}

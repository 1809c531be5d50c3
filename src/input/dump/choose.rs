//! Choosing among the collections of a dump, and saying what there is when that fails.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use wildmatch::WildMatch;

use super::name::OPLOG;
use super::{Dump, Stored};
use crate::base::error::suggestion;
use crate::value::Spec;

/// How many views may stand on one another. MongoDB allows 20.
const DEEPEST_VIEW: usize = 50;

/// How many names an error lists.
const LISTED: usize = 30;

/// A database and a collection, either of which may be left open or be a pattern.
#[derive(Clone, Copy)]
pub struct Wanted<'w> {
    pub db: Option<&'w str>,
    pub name: Option<&'w str>,
}

pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

type Found<'d> = Vec<&'d Arc<Stored>>;

/// Those whose key is `wanted`, or else matches it.
fn pick<'d>(all: &Found<'d>, wanted: &str, key: fn(&Stored) -> Option<&str>) -> Found<'d> {
    let with = |fits: &dyn Fn(&str) -> bool| all.iter().copied().filter(|one| key(one).is_some_and(fits)).collect();
    let (exact, pattern): (Found, _) = (with(&|key| key == wanted), WildMatch::new(wanted));
    if exact.is_empty() { with(&|key| pattern.matches(key)) } else { exact }
}

impl Stored {
    /// What the server or a backup tool keeps for itself is read only when asked for by name.
    fn is_internal(&self) -> bool {
        let is_perconas = self.db.as_deref() == Some("admin") && self.name.starts_with("pbm");
        self.name.starts_with("system.")
            || self.name.starts_with("$admin.")
            || self.is_oplog()
            || is_perconas
            || self.is_note
    }

    pub fn is_oplog(&self) -> bool {
        self.db.is_none() && self.name == OPLOG
    }

    pub(in crate::input) fn is_named(&self, name: &str) -> bool {
        self.name == name || self.alias.as_deref() == Some(name)
    }
}

impl Dump {
    /// The collections of `db`. A folder that mongodump did not write stands for any database.
    pub fn in_db(&self, db: Option<&str>) -> Found<'_> {
        let all: Found = self.collections.iter().collect();
        let is_informal =
            all.iter().all(|one| one.db == all[0].db && (one.db.is_none() || one.metadata_file.is_none()));
        db.filter(|_| !is_informal).map_or(all.clone(), |db| pick(&all, db, |one| one.db.as_deref()))
    }

    /// Every collection that fits.
    pub fn matching(&self, Wanted { db, name }: Wanted) -> Found<'_> {
        let all = self.in_db(db);
        match name.map(|name| (name, pick(&all, name, |one| Some(&one.name)))) {
            Some((OPLOG, found)) if found.is_empty() => self.collections.iter().filter(|one| one.is_oplog()).collect(),
            Some((name, found)) if found.is_empty() => all.into_iter().filter(|one| one.is_named(name)).collect(),
            Some((_, found)) => found,
            None => all,
        }
    }

    /// Whether it has something to read that fits, without resort to what is internal.
    pub fn offers(&self, wanted: Wanted) -> bool {
        self.matching(wanted).iter().any(|one| !one.is_internal() || wanted.name.is_some_and(|name| one.is_named(name)))
    }

    /// The collections to read as one, which may be none.
    pub fn choose(&self, wanted: Wanted) -> Result<Found<'_>> {
        let mut found = self.matching(wanted);
        let is_exact = found.first().is_some_and(|first| wanted.name.is_some_and(|name| first.is_named(name)));
        if !is_exact && found.iter().any(|one| !one.is_internal()) {
            found.retain(|one| !one.is_internal());
        }
        let label = &self.label;
        if wanted.name.is_none() {
            let is_one = found.iter().all(|one| one.name == found[0].name);
            ensure!(is_one, "{label} holds several collections; choose with -c: {}", self.list(&found));
        } else if !is_exact {
            // A view would repeat the documents of its collection.
            let stored: Found = found.iter().copied().filter(|one| !one.is_view().unwrap_or(false)).collect();
            found = if stored.is_empty() { found } else { stored };
        }
        let dbs: BTreeSet<_> = found.iter().map(|one| one.db.as_deref()).collect();
        let is_clear = wanted.db.is_some() || dbs.len() < 2 || !is_exact && wanted.name.is_some();
        ensure!(is_clear, "{label} has that collection in several databases; choose with -d: {}", self.list(&found));
        for (pack, other) in &self.copies {
            let (packed, rest): (Found, Found) = found.iter().partition(|one| one.pack.starts_with(pack));
            let twin =
                packed.iter().map(|one| one.namespace()).find(|name| rest.iter().any(|one| one.namespace() == *name));
            if let Some(name) = twin {
                bail!("both {pack} and {other} hold {name}, and one may be a copy; name one as the input");
            }
        }
        Ok(found)
    }

    /// The error for when nothing fits.
    pub fn lacks(&self, Wanted { db, name }: Wanted) -> Error {
        let (label, there) = (&self.label, self.in_db(db));
        match (db, name) {
            _ if self.collections.is_empty() => anyhow!("{label} holds no collections"),
            (Some(db), _) if there.is_empty() => {
                let dbs: BTreeSet<_> = self.collections.iter().filter_map(|one| one.db.as_deref()).collect();
                let near = suggestion(db.as_bytes(), dbs.iter().copied());
                anyhow!("{label} has no database {db}; it has {}{near}", listed(dbs.into_iter().map(str::to_owned)))
            }
            (_, name) => {
                let name = name.unwrap_or_default();
                let near = suggestion(name.as_bytes(), there.iter().map(|one| &*one.name));
                let place = db.map(|db| format!(" in {db}")).unwrap_or_default();
                anyhow!("{label} has no collection {name}{place}; it has {}{near}", self.list(&there))
            }
        }
    }

    fn list(&self, found: &Found) -> String {
        let is_one_db = found.iter().all(|one| one.db == found[0].db);
        listed(found.iter().map(|one| if is_one_db { one.name.clone() } else { one.namespace() }))
    }

    /// The collection that holds the documents of `stored`, and the stages that make a view of them.
    pub fn resolve<'d>(&'d self, mut stored: &'d Arc<Stored>) -> Result<(&'d Arc<Stored>, Vec<Spec>)> {
        let (mut stages, label, first) = (Vec::new(), &self.label, stored);
        for _ in 0..DEEPEST_VIEW {
            let Some(base) = stored.option("viewOn")?.as_str() else { return Ok((stored, stages)) };
            let view = stored.namespace();
            match stored.option("pipeline")? {
                Spec::Missing => {}
                Spec::Array(pipeline) => _ = stages.splice(..0, pipeline),
                other => return Err(other.expected("an array").context(format!("{label}: the pipeline of {view}"))),
            }
            let beside =
                self.collections.iter().filter(|one| (&one.pack, &one.folder) == (&stored.pack, &stored.folder));
            let found = beside.filter(|one| one.is_named(base)).min_by_key(|one| one.name != base);
            stored = found.with_context(|| format!("{label}: {view} is a view on {base}, which the dump lacks"))?;
        }
        Err(anyhow!("{label}: the view {} is defined in a circle", first.namespace()))
    }
}

fn listed(names: impl Iterator<Item = String>) -> String {
    let names: BTreeSet<_> = names.collect();
    let shown: Vec<_> = names.iter().take(LISTED).map(|name| name.replace(char::is_control, "\u{fffd}")).collect();
    let more = names.len() - shown.len();
    shown.join(", ") + &if more > 0 { format!(" and {more} more, which `dumpq ls` shows") } else { String::new() }
}

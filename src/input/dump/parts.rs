//! Folders that hold one collection in parts: Atlas's `DB/NAME/SHARD.0.json.gz`, and Spark's `NAME/part-00000.json`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::layout::{Layout, Listed};
use super::name::{self, FOLDER_METADATA, FileName, Role};
use super::{Data, Member, Stored, metadata};

/// The folder under which Atlas exports, and the file with which it ends an export.
const EXPORTS: &str = "exported_snapshots";
const COMPLETE: &str = ".complete";

#[derive(Default)]
struct Folder<'f> {
    metadata: Vec<&'f Listed>,
    parts: Vec<(FileName<'f>, &'f Listed)>,
}

/// `described` are the folders whose `metadata.json` is that of one collection.
pub fn place(layout: &mut Layout, described: &HashSet<String>) {
    let (mut folders, mut exports) = (BTreeMap::<_, Folder>::new(), BTreeMap::new());
    for listed in &layout.files {
        let (folder, last) = name::split(&listed.path);
        match FileName::of(last) {
            _ if last == COMPLETE => _ = exports.insert(folder, &listed.file),
            _ if name::uncompressed(last) == FOLDER_METADATA => {
                folders.entry(folder).or_default().metadata.push(listed)
            }
            Some(name) if !last.starts_with('.') => folders.entry(folder).or_default().parts.push((name, listed)),
            _ => {}
        }
    }
    layout.dump.faults.extend(exports.iter().filter_map(|(folder, record)| shortfall(folder, record, &layout.files)));
    let (mut taken, mut unfinished) = (HashSet::new(), BTreeMap::new());
    for (path, mut folder) in folders {
        let (database, collection) = name::split(path);
        let is_exported = exports.contains_key(name::split(database).0);
        let is_mongodumps = folder.parts.iter().any(|(name, _)| name.role == Role::Metadata);
        let is_named_as_parts = folder.is_named_as_parts(is_exported);
        if is_mongodumps || !described.contains(path) && !is_named_as_parts {
            continue;
        }
        let all = || folder.metadata.iter().copied().chain(folder.parts.iter().map(|(_, listed)| *listed));
        taken.extend(all().map(|listed| listed.path.clone()));
        if !is_exported && path.split('/').any(|part| part == EXPORTS) {
            unfinished.entry(name::split(database).0).or_insert(all().next());
        }
        let db = Some(name::split(database).1.to_owned()).filter(|db| !db.is_empty());
        let mut stored = Stored::new(db, collection.to_owned(), database.to_owned());
        let metadata: Vec<_> = folder.metadata.iter().map(|listed| listed.file.clone()).collect();
        stored.metadata_file = metadata.first().cloned();
        // A folder that has been renamed or packed on its own.
        if let Some(name) = stored.metadata().ok().and_then(|metadata| metadata.member("collectionName").as_str()) {
            stored.alias = Some(std::mem::replace(&mut stored.name, name.to_owned()));
        }
        stored.refuse_twins(&metadata);
        folder.parts.sort_by_key(|(name, _)| order(name.stem));
        for twins in folder.parts.chunk_by(|(a, _), (b, _)| a.stem == b.stem) {
            stored.refuse_twins(&Vec::from_iter(twins.iter().map(|(_, listed)| listed.file.clone())));
        }
        stored.data = Data::Files(folder.files(is_named_as_parts));
        layout.collections.push(stored);
    }
    let fault =
        |listed: &Listed| format!("{}: its export is unfinished, since it has no {COMPLETE}", listed.file.label());
    layout.dump.faults.extend(unfinished.into_values().flatten().map(fault));
    layout.take(|path| taken.contains(path));
}

/// Says so if the export in `folder` has fewer `files` than its `record` counts, whichever kinds that includes.
fn shortfall(folder: &str, record: &Member, files: &[Listed]) -> Option<String> {
    let total = metadata::read(record).ok()?.member("totalFiles").as_i64()?;
    let found = files.iter().filter(|listed| Path::new(&listed.path).starts_with(folder)).count() as i64;
    (found < total).then(|| format!("{}: its export had {total} files, but {found} are here", record.label()))
}

/// The shard and the number in a stem such as `atlas-x-shard-0.12`.
fn numbered(stem: &str) -> Option<(&str, u64)> {
    let (shard, digits) = stem.rsplit_once('.')?;
    digits.parse().ok().filter(|number: &u64| number.to_string() == digits).map(|number| (shard, number))
}

/// Sorts by the number at the end, so that 10 follows 9.
fn order(stem: &str) -> (&str, usize, &str) {
    let start = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    (start, stem.len(), stem)
}

impl Folder<'_> {
    fn is_named_as_parts(&self, is_exported: bool) -> bool {
        let stems = || self.parts.iter().map(|(name, _)| name.stem);
        let is_hadoops = |stem: &str| {
            let rest = ["part-r-", "part-m-", "part-"].iter().find_map(|start| stem.strip_prefix(start));
            rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        let Some(shards) = stems().map(numbered).collect::<Option<Vec<_>>>() else { return stems().all(is_hadoops) };
        // Otherwise they may be collections, such as `logs.2023` and `logs.2024`.
        let is_series = shards.len() > 1
            && shards.iter().all(|part| part.0 == shards[0].0)
            && shards.iter().any(|part| part.1 == 0);
        let are_shards = shards.iter().all(|(shard, _)| shard.contains("-shard-") || shard.contains("-config-"));
        !shards.is_empty() && (is_exported || is_series || are_shards)
    }

    /// The parts in order, with a stand-in for any gap in Atlas's numbers if those `count_from_zero`.
    fn files(&self, count_from_zero: bool) -> Vec<Member> {
        let (mut files, mut due) = (Vec::new(), BTreeMap::new());
        for (name, Listed { file, .. }) in &self.parts {
            if let Some((shard, number)) = numbered(name.stem).filter(|_| count_from_zero) {
                let due = due.insert(shard, number.saturating_add(1)).unwrap_or(0);
                files
                    .extend((due < number).then(|| file.lacking(format!("the earlier part {shard}.{due} is missing"))));
            }
            files.push(file.clone());
        }
        files
    }
}

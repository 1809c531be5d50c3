//! A file for each collection, in a folder for each database: what mongodump writes, and any folder of exports.

use std::collections::{BTreeMap, HashSet};

use super::layout::{Layout, Listed};
use super::name::{self, BUCKETS, FileName, LONGEST_STEM, OPLOG, Role};
use super::{Data, Member, Stored};

/// The files with one folder and stem. More than one of a kind is a fault.
#[derive(Default)]
struct Files {
    /// Where its documents, or else its metadata, come in the listing.
    place: usize,
    bson: Vec<Member>,
    json: Vec<Member>,
    metadata: Vec<Member>,
}

type Found<'f> = BTreeMap<(&'f str, &'f str), Files>;

/// Adds the collections in the order of their documents.
pub fn place(layout: &mut Layout) {
    let listed = layout.take(|path| FileName::of(path).is_some() && !name::split(path).1.starts_with('.'));
    let mut found = Found::new();
    for (place, Listed { path, file }) in listed.iter().enumerate() {
        let Some(FileName { stem, role }) = FileName::of(path) else { continue };
        let files = found.entry((name::split(path).0, stem)).or_insert_with(|| Files { place, ..Files::default() });
        match role {
            Role::Bson => files.bson.push(file.clone()),
            Role::Json => files.json.push(file.clone()),
            Role::Metadata => files.metadata.push(file.clone()),
        }
        if role == Role::Bson {
            files.place = place;
        }
    }
    pair_buckets(&mut found);
    let tops = tops(&found);
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|(_, files)| files.place);
    for ((folder, stem), Files { bson, json, metadata, .. }) in found {
        let is_oplog = stem == OPLOG && tops.contains(folder);
        let db = Some(name::split(folder).1.to_owned()).filter(|db| !db.is_empty() && !is_oplog);
        let mut stored = described(db, stem, folder.to_owned(), metadata.first().cloned());
        if metadata.is_empty() && stem.contains('+') && stored.name == stem.replace('+', " ") {
            // Nothing tells whether a `+` stands for a space. It does if mongodump wrote the file, which is then BSON.
            let other = if bson.is_empty() { std::mem::replace(&mut stored.name, stem.into()) } else { stem.into() };
            stored.alias = Some(other);
        }
        if let Some(file) = bson.first() {
            let exports = json.iter().map(|json| format!("{} gives way to {}", json.label(), file.label()));
            layout.dump.strays.extend(exports);
            if stem.starts_with(BUCKETS) && metadata.is_empty() {
                layout.dump.faults.push(format!("{}: the metadata of its time series is missing", file.label()));
            }
        }
        let data = if bson.is_empty() { json } else { bson };
        stored.refuse_twins(&metadata);
        stored.refuse_twins(&data);
        stored.data = data.into_iter().next().map_or(Data::None, |file| Data::Files(vec![file]));
        layout.collections.push(stored);
    }
}

/// Gives each time series the documents that lie under the name of its buckets.
fn pair_buckets(found: &mut Found) {
    let buckets: BTreeMap<_, _> = found
        .keys()
        .filter(|(_, stem)| stem.starts_with(BUCKETS))
        .map(|key| ((key.0, key.1.to_owned()), *key))
        .collect();
    for key in found.keys().copied().filter(|_| !buckets.is_empty()).collect::<Vec<_>>() {
        let Some(own) = found.get(&key).filter(|own| !own.metadata.is_empty()) else { continue };
        let series = described(None, key.1, String::new(), own.metadata.first().cloned());
        let Some(buckets) = buckets.get(&(key.0, name::buckets_of(&series.name, key.1))) else { continue };
        if (own.bson.is_empty() || series.series().is_ok_and(|options| !options.is_missing()))
            && let Some(buckets) = found.remove(buckets)
        {
            let own = found.entry(key).or_default();
            own.place = buckets.place;
            own.bson.extend(buckets.bson);
            own.json.extend(buckets.json);
        }
    }
}

/// The folders in which `oplog.bson` is the dump's oplog, and not a collection of a database.
fn tops<'f>(found: &Found<'f>) -> HashSet<&'f str> {
    let parent = |folder: &'f str| (!folder.is_empty()).then(|| name::split(folder).0);
    let described = found.iter().filter(|(_, files)| !files.metadata.is_empty());
    let databases: HashSet<_> = described.map(|((folder, _), _)| *folder).collect();
    let parents: HashSet<_> = found.keys().filter_map(|(folder, _)| parent(folder)).collect();
    let is_database =
        |folder| databases.contains(folder) || parent(folder).is_some_and(|top| found.contains_key(&(top, OPLOG)));
    let with_oplog = found.keys().filter(|(_, stem)| *stem == OPLOG).map(|(folder, _)| *folder);
    with_oplog.filter(|folder| parents.contains(folder) || !is_database(folder)).collect()
}

/// The collection whose files begin with `stem`, still without its documents.
pub fn described(db: Option<String>, stem: &str, folder: String, metadata_file: Option<Member>) -> Stored {
    let mut stored = Stored { metadata_file, ..Stored::new(db, name::unescape(stem), folder) };
    if stem.len() == LONGEST_STEM
        && let Some(name) = stored.metadata().ok().and_then(|metadata| metadata.member("collectionName").as_str())
    {
        stored.name = name.to_owned();
    }
    stored
}

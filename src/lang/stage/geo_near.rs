//! `$geoNear`, and `$near` in `find`: every document is measured and then sorted, so neither needs an index.

use std::collections::BTreeSet;
use std::sync::{PoisonError, RwLock};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::select::Match;
use super::{Changes, Flow, Stage, StageEntry, Stages};
use crate::exec::{Env, Sorter, Spool, Stream};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::lang::query::geo::near::{self, Centre, Request, Search};
use crate::value::{Arena, ArenaVec, Collation, Document, Field, Needs, Path, Row, Spec, Value, bson, key, named};

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$geoNear",
        "Sorts documents by their distance from a point, as $near and $nearSphere do in a find; none needs an index.",
        (
            r#"{$geoNear: {near: [6, 8], distanceField: "away", maxDistance: 7}}, {$project: {away: 1}}"#,
            "[{_id: 3, away: 0.0}, {_id: 2, away: 5.0}]",
        ),
        geo_near,
    ),
    StageEntry::new(
        "find filter",
        "The filter of a find: a $match in which $near and $nearSphere may sort by distance.",
        (r#"{"find filter": {shelf: {$near: [6, 8], $maxDistance: 7}}}, {$project: {_id: 1}}"#, "[{_id: 3}, {_id: 2}]"),
        find_filter,
    ),
];

struct Near {
    /// The centre, and the least and greatest distance. In a `$lookup` they may depend on its variables.
    search: [Expr; 3],
    spherical: bool,
    /// Where the shapes are. Without it, the documents must show.
    key: Option<Path>,
    distance_field: Option<Path>,
    multiplier: f64,
    shape_field: Option<Path>,
}

fn geo_near(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    ensure!(c.site.is_first, "it can only be the first stage on an input");
    ensure!(!c.site.is_in_facet, "it cannot stand inside a $facet");
    #[rustfmt::skip]
    let [centre, least, most, spherical, key, query, distance_field, multiplier, shape_field, _] = named(spec, [
        "near", "minDistance?", "maxDistance?", "spherical?", "key?", "query?", "distanceField?",
        "distanceMultiplier?", "includeLocs?", "uniqueDocs?",
    ])?;
    let indexes = geo_indexes(c);
    let near = Near {
        search: [c.expr(centre)?, c.optional(least)?, c.optional(most)?],
        spherical: spherical.is_true(),
        key: optional_path(key).context("key")?.map_or_else(|| indexed_key(&indexes), |key| Ok(Some(key)))?,
        distance_field: optional_path(distance_field).context("distanceField")?,
        multiplier: near::limit(multiplier, 1.0).context("distanceMultiplier")?,
        shape_field: optional_path(shape_field).context("includeLocs")?,
    };
    let reads_document = near.search.iter().any(Expr::reads_document);
    ensure!(!reads_document, "near, minDistance and maxDistance cannot depend on the document");
    near.after(if query.is_missing() { Document::EMPTY.into() } else { query }, c)
}

fn optional_path(spec: Spec) -> Result<Option<Path>> {
    match spec {
        Value::Missing => Ok(None),
        Value::String(text) => Path::parse(text).map(Some),
        _ => Err(spec.expected("the name of a field")),
    }
}

struct GeoIndex {
    path: Path,
    is_flat: bool,
    spec: Document<'static>,
}

fn geo_indexes(c: &Compiler) -> Vec<GeoIndex> {
    let metadata = c.site.collection.as_ref().and_then(|collection| collection.metadata().as_document());
    let specs = metadata.and_then(|all| all.get("indexes").as_array()).into_iter().flatten();
    let of_index = |spec: Document<'static>| {
        spec.get("key").as_document().into_iter().flatten().filter_map(move |Field { name, value }| {
            let kind = value.as_bytes().filter(|kind| matches!(*kind, b"2d" | b"2dsphere"))?;
            Some(GeoIndex { path: Path::split(name), is_flat: kind == b"2d", spec })
        })
    };
    specs.filter_map(Value::as_document).flat_map(of_index).collect()
}

/// The field of the only 2d index, or else of the only 2dsphere one.
fn indexed_key(indexes: &[GeoIndex]) -> Result<Option<Path>> {
    let has_flat = indexes.iter().any(|index| index.is_flat);
    let mut paths = indexes.iter().filter(|index| index.is_flat == has_flat).map(|index| &index.path);
    let Some(first) = paths.next() else { return Ok(None) };
    match paths.find(|other| *other != first) {
        Some(other) => bail!("both {first} and {other} have a geo index; choose one with key"),
        None => Ok(Some(first.clone())),
    }
}

fn find_filter(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    c.site.is_match = true;
    let mut requests = Vec::new();
    let rest = take_requests(spec, &mut requests, c.arena)?;
    let Some((key, Request { centre, spherical, least, most })) = requests.pop() else {
        return super::one(Match(c.filter(spec)?));
    };
    ensure!(requests.is_empty(), "a query can sort by only one distance");
    let search = [centre, least, most].map(Expr::Constant);
    Near { search, spherical, key: Some(key), distance_field: None, multiplier: 1.0, shape_field: None }.after(rest, c)
}

/// Moves the conditions that sort by distance from `query` and its `$and`s to `requests`, and gives the rest.
fn take_requests(query: Spec, requests: &mut Vec<(Path, Request)>, arena: &'static Arena) -> Result<Spec> {
    let Value::Document(query) = query else { return Ok(query) };
    let mut rest = ArenaVec::new_in(arena);
    for Field { name, mut value } in query {
        if let Some(parts) = value.as_array().filter(|parts| name == b"$and" || name == b"$or" && parts.len() == 1) {
            let parts = parts.iter().map(|part| take_requests(part, requests, arena));
            value = Value::array(parts.collect::<Result<Vec<_>>>()?, arena);
        } else if let Some(operators) = value.as_document().filter(|_| !name.starts_with(b"$"))
            && let Some(request) = Request::parse(operators, arena)?
        {
            requests.push((Path::split(name), request));
            continue;
        }
        rest.push(Field { name, value });
    }
    Ok(rest.into())
}

impl Near {
    /// The stages that sort what passes `query`. A constant search is checked now.
    fn after(self, query: Spec, c: &mut Compiler) -> Result<Stages> {
        let is_constant = self.search.iter().all(|arg| arg.constant().is_some());
        let search = is_constant.then(|| self.search(&Row::new(Document::EMPTY, c.arena, Default::default())));
        let centre = search.transpose()?.map(|search| search.centre);
        if let Some(Centre::Plane(centre)) = centre
            && let Some(index) = geo_indexes(c).iter().find(|it| it.is_flat && Some(&it.path) == self.key.as_ref())
        {
            let bound = |name, default| index.spec.get(name).as_f64().unwrap_or(default);
            let range = bound("min", -180.0)..=bound("max", 180.0);
            ensure!(centre.iter().all(|x| range.contains(x)), "{centre:?} is outside the 2d index's range {range:?}");
        }
        let filter = c.filter(query)?;
        let clear_of = |other: &Option<Path>, path: &Path| other.as_ref().is_none_or(|other| other.0[0] != path.0[0]);
        let key =
            self.key.clone().filter(|key| clear_of(&self.distance_field, key) && clear_of(&self.shape_field, key));
        let is_intact = |path: &Path| self.shape_field.as_ref().is_none_or(|shape| !shape.overlaps(path));
        c.site.near = Noted {
            distance_field: self.distance_field.clone().filter(is_intact),
            shape_field: self.shape_field.clone(),
            key,
            centre,
            multiplier: self.multiplier,
        };
        Ok(vec![Box::new(Match(filter)), Box::new(self)])
    }

    fn search(&self, row: &Row) -> Result<Search> {
        let [centre, least, most] = self.search.each_ref().map(|arg| arg.eval(row));
        Search::parse([centre?, least?, most?], self.spherical, row.arena)
    }

    fn sort<'p>(&self, input: Stream, path: &Path, env: Env<'p>) -> Result<Stream<'p>> {
        let Search { centre, range } = self.search(&Row::new(Document::EMPTY, &Arena::new(), env.bindings))?;
        let sorted = Sorter::sort(input, env, |row, position, records| {
            let nearest = centre.nearest(path, row.document, row.arena)?;
            let Some((distance, shape)) = nearest.filter(|(distance, _)| range.contains(distance)) else {
                return Ok(());
            };
            let added = [(&self.distance_field, Value::Double(distance * self.multiplier)), (&self.shape_field, shape)];
            let document = added.into_iter().fold(row.document, |document, (path, value)| {
                path.as_ref().map_or(document, |path| path.set(document, value, row.arena))
            });
            let write_key = |out: &mut Vec<u8>| {
                key::write(Value::Double(distance), Collation::BINARY, out);
                Ok(())
            };
            records.push(position, write_key, |out| {
                bson::write_document(document, out);
                Ok(())
            })
        })?;
        Ok(sorted.into_documents(env))
    }
}

impl Stage for Near {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        if let Some(key) = &self.key {
            return self.sort(input, key, env);
        }
        let spool = Spool::of_documents(input, env)?;
        if spool.block_count() == 0 {
            return Ok(Stream::empty());
        }
        let key = only_field_with_shapes(&spool, env)?;
        self.sort(Spool::stream(&spool, env), &key, env)
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        after.add_indexed(self.key.as_ref().map_or(&[], |key| &key.0));
        after
    }

    fn explain(&self) -> Vec<String> {
        let key = self.key.as_ref().map_or("the only field that holds points".to_owned(), Path::to_string);
        vec![format!("sorts by the distance to {key}")]
    }
}

/// What `$meta` can tell of a search. Documents carry nothing but their fields, so it reads those that are left.
#[derive(Clone, Default)]
pub struct Noted {
    distance_field: Option<Path>,
    shape_field: Option<Path>,
    key: Option<Path>,
    /// If it is constant.
    centre: Option<Centre>,
    /// It applies to the distance field, but not to `$meta`.
    multiplier: f64,
}

impl Noted {
    /// Forgets the fields that `stage` may change.
    pub fn pass(&mut self, stage: &dyn Stage) {
        if stage.changes() != Changes::Nothing {
            for field in [&mut self.distance_field, &mut self.shape_field, &mut self.key] {
                field.take_if(|path| stage.flow() > Flow::Streaming || !stage.preserves(path));
            }
        }
    }

    /// A field that sorts as the distance does.
    pub fn distance_field(&self) -> Result<Path> {
        let field = self.distance_field.clone().filter(|_| self.multiplier > 0.0);
        field.context("it needs an earlier $geoNear whose distanceField is still as it was set")
    }

    pub fn distance(&self) -> Result<Expr> {
        let field = self.distance_field.clone().filter(|_| self.multiplier == 1.0).map(Expr::Field);
        let distance = field.or_else(|| self.measured(|distance, _| Value::Double(distance)));
        distance.context("it needs an earlier $geoNear whose key, or unmultiplied distanceField, is still as it was")
    }

    pub fn shape(&self) -> Result<Expr> {
        let shape = self.shape_field.clone().map(Expr::Field).or_else(|| self.measured(|_, shape| shape));
        shape.context("it needs an earlier $geoNear whose includeLocs is still as it was set")
    }

    /// Measures again, and gives what `pick` makes of the distance and the shape.
    fn measured(&self, pick: for<'a> fn(f64, Value<'a>) -> Value<'a>) -> Option<Expr> {
        let (key, centre) = (self.key.clone()?, self.centre?);
        Some(Expr::strict([Expr::Field(Path(vec![key.0[0]]))], move |[field], arena| {
            let nearest = centre.nearest(&key, Document::of([(key.0[0], field)], arena), arena)?;
            Ok(nearest.map_or(Value::Missing, |(distance, shape)| pick(distance, shape)))
        }))
    }
}

/// Any two numbers may be a legacy pair, so those count only where there is no GeoJSON.
fn only_field_with_shapes(documents: &Spool, env: Env) -> Result<Path> {
    // Documents with ids for field names would otherwise fill memory. The first in order are kept.
    const KEPT: usize = 8;
    let found = [(); 2].map(|()| RwLock::new(BTreeSet::<Vec<u8>>::new()));
    let note = |path: &[u8], is_geo_json: bool| {
        let paths = &found[usize::from(is_geo_json)];
        if !paths.read().unwrap_or_else(PoisonError::into_inner).contains(path) {
            let mut paths = paths.write().unwrap_or_else(PoisonError::into_inner);
            paths.insert(path.to_vec());
            if paths.len() > KEPT {
                paths.pop_last();
            }
        }
    };
    let survey = Spool::stream(documents, env).transform(env, |row, _| {
        near::find_shapes(row.document.into(), &mut ArenaVec::new_in(row.arena), &mut &note);
        Ok(())
    });
    Spool::of_documents(survey, env)?;
    let [pairs, shapes] = found.map(|paths| paths.into_inner().unwrap_or_else(PoisonError::into_inner));
    let paths = Vec::from_iter(if shapes.is_empty() { pairs } else { shapes });
    match &paths[..] {
        [only] => Ok(Path::split(only.clone().leak())),
        [] => bail!("no field holds GeoJSON or a pair of numbers; name the field with key"),
        _ => bail!("several fields hold points ({}); choose one with key", paths.join(&b", "[..]).as_bstr()),
    }
}

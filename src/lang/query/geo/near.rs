//! Distances from a point to stored shapes, for `$geoNear` and `$near`.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::flat;
use super::shape::{self, Pair};
use super::sphere::Vector;
use crate::lang::query::reach::{self, Leaf};
use crate::value::{Arena, ArenaVec, Document, Path, Spec, Value};

/// In metres, as MongoDB has it.
const EARTH_RADIUS: f64 = 6_378_100.0;

/// The operators that sort by distance, which only `find` takes.
pub const OPERATORS: [&[u8]; 3] = [b"$near", b"$nearSphere", b"$geoNear"];

/// Where distances are measured from. How it was written decides their unit.
#[derive(Clone, Copy)]
pub enum Centre {
    Plane(Pair),
    Radians(Vector),
    Metres(Vector),
}

/// A centre, and the distances from it that are wanted.
pub struct Search {
    pub centre: Centre,
    pub range: RangeInclusive<f64>,
}

impl Search {
    /// A legacy centre may have the greatest distance as a third number.
    pub fn parse<'a>([mut centre, least, mut most]: [Value<'a>; 3], spherical: bool, arena: &'a Arena) -> Result<Self> {
        if let Some(&[x, y, third]) = centre.as_array().map(|items| items.to_slice(arena)) {
            (centre, most) = (Value::array([x, y], arena), if most.is_missing() { third } else { most });
        }
        let range = limit(least, 0.0).context("minDistance")?..=limit(most, f64::INFINITY).context("maxDistance")?;
        Ok(Self { centre: Centre::parse(centre, spherical)?, range })
    }
}

impl Centre {
    fn parse(value: Value, spherical: bool) -> Result<Self> {
        match value.as_document().map_or(Value::Missing, |wrapper| wrapper.get("$geometry")) {
            Value::Missing if shape::is_legacy(value) && spherical => {
                shape::on_sphere(shape::pair(value)?).map(Self::Radians)
            }
            Value::Missing if shape::is_legacy(value) => shape::pair(value).map(Self::Plane),
            Value::Missing => shape::point(value).map(Self::Metres),
            geometry => shape::point(geometry).map(Self::Metres),
        }
    }

    /// The distance to the nearest shape at `path`, and that shape as it is stored.
    pub fn nearest<'a>(self, path: &Path, document: Document<'a>, arena: &Arena) -> Result<Option<(f64, Value<'a>)>> {
        let mut nearest: Option<(f64, Value)> = None;
        let mut measure = |shape: Value<'a>| {
            let distance = self.distance_to(shape, arena)?;
            nearest = nearest.filter(|(least, _)| *least <= distance).or(Some((distance, shape)));
            Some(())
        };
        reach::any(&path.0, document.into(), Leaf::Whole, &mut |value| {
            if measure(value).is_none() {
                shape::members(value).for_each(|member| _ = measure(member));
            }
            Ok(false)
        })?;
        Ok(nearest)
    }

    fn distance_to(self, shape: Value, arena: &Arena) -> Option<f64> {
        let metres = |centre| {
            let angles = shape::stored(shape, arena)?.iter().map(|part| part.distance_to(centre));
            Some(angles.reduce(f64::min)? * EARTH_RADIUS)
        };
        match self {
            Self::Plane(centre) => Some(flat::distance(centre, shape::stored_pair(shape)?)),
            Self::Radians(centre) => Some(metres(centre)? / EARTH_RADIUS),
            Self::Metres(centre) => metres(centre),
        }
    }
}

/// A limit on the distance, or `default` if there is none.
pub fn limit(value: Value, default: f64) -> Result<f64> {
    let limit = if value.is_missing() { Some(default) } else { value.as_f64().filter(|limit| *limit >= 0.0) };
    limit.ok_or_else(|| value.expected("a number, 0 or more"))
}

/// What `$near` and its kin ask for.
#[derive(Default)]
pub struct Request {
    pub centre: Spec,
    pub spherical: bool,
    pub least: Spec,
    pub most: Spec,
}

impl Request {
    /// Reads the operators under a field, if one of them sorts by distance.
    pub fn parse(operators: Document<'static>, arena: &'static Arena) -> Result<Option<Self>> {
        let Some(near) = operators.iter().find(|field| OPERATORS.contains(&field.name)) else { return Ok(None) };
        let mut request = Self { centre: near.value, spherical: near.name == b"$nearSphere", ..Self::default() };
        let mut options = operators.with(near.name, Value::Missing, arena);
        if let Some(inner) = near.value.as_document().filter(|inner| !inner.get("$geometry").is_missing()) {
            ensure!(options.is_empty(), "beside $geometry, the limits go inside {}", near.name.as_bstr());
            options = inner.with(b"$geometry", Value::Missing, arena);
        }
        for option in options {
            match option.name {
                b"$minDistance" => request.least = option.value,
                b"$maxDistance" => request.most = option.value,
                b"$uniqueDocs" => {}
                other => bail!("{} cannot stand with {}", other.as_bstr(), near.name.as_bstr()),
            }
        }
        Ok(Some(request))
    }
}

/// Reports each path, after `prefix`, that holds GeoJSON (`true`) or what may be a legacy pair (`false`).
pub fn find_shapes(value: Value, prefix: &mut ArenaVec<u8>, found: &mut impl FnMut(&[u8], bool)) {
    match value {
        Value::Document(document) if is_geo_json(document) => found(prefix, true),
        Value::Document(document) => {
            let length = prefix.len();
            for field in document.iter().filter(|it| matches!(it.value, Value::Document(_) | Value::Array(_))) {
                prefix.extend((length > 0).then_some(b'.'));
                prefix.extend_from_slice_copy(field.name);
                find_shapes(field.value, prefix, found);
                prefix.truncate(length);
            }
        }
        Value::Array(items) if items.len() == 2 && items.iter().all(Value::is_number) => found(prefix, false),
        Value::Array(items) => items.iter().for_each(|item| find_shapes(item, prefix, found)),
        _ => {}
    }
}

fn is_geo_json(document: Document) -> bool {
    document.get("type").as_bytes().is_some()
        && ["coordinates", "geometries"].iter().any(|name| document.get(name).as_array().is_some())
}

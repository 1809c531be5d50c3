//! GeoJSON and legacy coordinate pairs, read into the points, lines and polygons that they consist of.

use anyhow::{Result, bail, ensure};

use super::line::{Line, TOUCHING};
use super::polygon::{Polygon, Ring};
use super::sphere::Vector;
use crate::value::{Arena, ArenaVec, Document, Value};

/// `[x, y]`, or longitude and latitude in degrees.
pub type Pair = [f64; 2];

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Point(Vector),
    Line(Line<'a>),
    Polygon(Polygon<'a>),
}

impl Part<'_> {
    pub fn distance_to(self, point: Vector) -> f64 {
        match self {
            Self::Point(own) => point.angle_to(own),
            Self::Line(line) => line.distance_to(point),
            Self::Polygon(polygon) => polygon.distance_to(point),
        }
    }

    /// Only a polygon contains anything.
    pub fn contains(self, other: Part, arena: &Arena) -> bool {
        let Self::Polygon(polygon) = self else { return false };
        match other {
            Part::Point(point) => polygon.holds(point, TOUCHING),
            Part::Line(line) => polygon.contains_line(line, arena),
            Part::Polygon(other) => polygon.contains(other, arena),
        }
    }

    pub fn intersects(self, other: Part, arena: &Arena) -> bool {
        use Part::{Line, Point, Polygon};
        match (self, other) {
            (Point(a), Point(b)) => (a - b).length() <= TOUCHING,
            (Line(line), Point(point)) => line.passes(point, TOUCHING),
            (Line(a), Line(b)) => a.meets(b),
            (Polygon(polygon), Point(point)) => polygon.holds(point, TOUCHING),
            (Polygon(polygon), Line(line)) => polygon.meets_line(line, arena),
            (Polygon(a), Polygon(b)) => a.overlaps(b, arena),
            _ => other.intersects(self, arena),
        }
    }
}

/// The values in an array or a document, which legacy shapes do not tell apart.
pub fn members(value: Value) -> impl Iterator<Item = Value> {
    let fields = value.as_document().into_iter().flatten().map(|field| field.value);
    value.as_array().into_iter().flatten().chain(fields)
}

/// Whether it is to be read as a legacy pair rather than as GeoJSON.
pub fn is_legacy(value: Value) -> bool {
    value.as_array().is_some() || members(value).next().is_some_and(Value::is_number)
}

/// The two finite numbers with which `value` starts.
#[inline]
fn leading_pair(value: Value) -> Option<Pair> {
    let mut numbers = members(value).map(|member| member.as_f64().filter(|x| x.is_finite()));
    Some([numbers.next()??, numbers.next()??])
}

/// A legacy pair in a query, which holds nothing more.
pub fn pair(value: Value) -> Result<Pair> {
    let pair = leading_pair(value).filter(|_| members(value).count() == 2);
    pair.ok_or_else(|| value.expected("a pair of finite numbers"))
}

fn is_on_earth([longitude, latitude]: Pair) -> bool {
    longitude.abs() <= 180.0 && latitude.abs() <= 90.0
}

pub fn on_sphere(pair: Pair) -> Result<Vector> {
    ensure!(is_on_earth(pair), "{pair:?} is not a longitude within ±180 followed by a latitude within ±90");
    Ok(Vector::from_degrees(pair))
}

/// The position of a GeoJSON point, whose `type` may be left out.
pub fn point(value: Value) -> Result<Vector> {
    let geometry = value.as_document().filter(|it| matches!(it.get("type"), Value::Missing | Value::String(b"Point")));
    let geometry = geometry.ok_or_else(|| value.expected("a point"))?;
    ensure!(!is_wound(geometry)?, "only a Polygon can have the strict winding order");
    position(geometry.get("coordinates"))
}

fn position(value: Value) -> Result<Vector> {
    on_sphere(leading_pair(value).ok_or_else(|| value.expected("[longitude, latitude]"))?)
}

/// A stored legacy pair or GeoJSON point, on the plane.
#[inline]
pub fn stored_pair(value: Value) -> Option<Pair> {
    if let Some(pair) = leading_pair(value) {
        return Some(pair);
    }
    let point = value.as_document().filter(|it| it.get("type").as_bytes() == Some(b"Point"))?;
    leading_pair(point.get("coordinates")).filter(|pair| is_on_earth(*pair) && matches!(is_wound(point), Ok(false)))
}

/// The parts of a stored shape. One that is not valid matches nothing.
#[inline]
pub fn stored<'a>(value: Value, arena: &'a Arena) -> Option<&'a [Part<'a>]> {
    if let Some(pair) = stored_pair(value) {
        return is_on_earth(pair).then(|| &arena.alloc([Part::Point(Vector::from_degrees(pair))])[..]);
    }
    let geometry = value.as_document().filter(|it| it.get("type").as_bytes().is_some())?;
    if geometry.get("geometries").is_missing() && is_wound(geometry).ok()? {
        None
    } else {
        geo_json(geometry, arena).ok()
    }
}

pub fn geo_json<'a>(geometry: Document, arena: &'a Arena) -> Result<&'a [Part<'a>]> {
    let mut reader = Reader { parts: ArenaVec::new_in(arena), arena };
    if geometry.get("type").as_bytes() == Some(b"GeometryCollection") {
        for member in items(geometry.get("geometries"), "geometries")? {
            let member = member.as_document().ok_or_else(|| member.expected("a GeoJSON geometry"))?;
            ensure!(!is_wound(member)?, "a member of a GeometryCollection cannot have the strict winding order");
            reader.add(member)?;
        }
    } else {
        reader.add(geometry)?;
    }
    Ok(reader.parts.into_bump_slice())
}

struct Reader<'a> {
    parts: ArenaVec<'a, Part<'a>>,
    arena: &'a Arena,
}

impl<'a> Reader<'a> {
    fn add(&mut self, geometry: Document) -> Result<()> {
        let (kind, coordinates, is_wound) = (geometry.get("type"), geometry.get("coordinates"), is_wound(geometry)?);
        let name = kind.as_bytes().unwrap_or_default();
        ensure!(!is_wound || name == b"Polygon", "only a Polygon can have the strict winding order");
        let single = name.strip_prefix(b"Multi");
        let arena = self.arena;
        let mut add_one = |coordinates: Value| {
            self.parts.push(match single.unwrap_or(name) {
                b"Point" if single.is_some() => Part::Point(listed_position(coordinates)?),
                b"Point" => Part::Point(position(coordinates)?),
                b"LineString" => Part::Line(line(coordinates, arena)?),
                b"Polygon" => Part::Polygon(polygon(coordinates, is_wound, arena)?),
                b"GeometryCollection" => bail!("a GeometryCollection cannot hold another"),
                _ => return Err(kind.expected("a GeoJSON type, such as \"Point\" or \"Polygon\"")),
            });
            Ok(())
        };
        if single.is_some() { items(coordinates, "coordinates")?.try_for_each(add_one) } else { add_one(coordinates) }
    }
}

fn items<'v>(value: Value<'v>, what: &str) -> Result<impl Iterator<Item = Value<'v>> + use<'v>> {
    let items = value.as_array().filter(|items| !items.is_empty());
    Ok(items.ok_or_else(|| value.expected(&format!("an array of {what}")))?.iter())
}

fn listed_position(value: Value) -> Result<Vector> {
    ensure!(value.as_array().is_some(), value.expected("[longitude, latitude]"));
    position(value)
}

fn vertices<'a>(positions: Value, arena: &'a Arena) -> Result<&'a [Vector]> {
    let mut vertices = ArenaVec::new_in(arena);
    for position in items(positions, "positions")? {
        vertices.push(listed_position(position)?);
    }
    vertices.dedup();
    Ok(vertices.into_bump_slice())
}

fn line<'a>(positions: Value, arena: &'a Arena) -> Result<Line<'a>> {
    let vertices = vertices(positions, arena)?;
    ensure!(vertices.len() > 1, "a LineString needs two different positions");
    Ok(Line::new(vertices, arena))
}

fn polygon<'a>(coordinates: Value, is_wound: bool, arena: &'a Arena) -> Result<Polygon<'a>> {
    let mut rings = ArenaVec::new_in(arena);
    for positions in items(coordinates, "rings")? {
        rings.push(Ring::new(vertices(positions, arena)?, is_wound, arena)?);
    }
    ensure!(!is_wound || rings.len() == 1, "a Polygon with the strict winding order cannot have holes");
    let rings = rings.into_bump_slice();
    Polygon::new(rings[0], &rings[1..], arena)
}

/// Whether its `crs` says that the order of a ring's positions decides which side is inside.
fn is_wound(geometry: Document) -> Result<bool> {
    let crs = geometry.get("crs");
    let name = crs.as_document().filter(|crs| crs.get("type").as_bytes() == Some(b"name"));
    match name.and_then(|crs| crs.get("properties").as_document()?.get("name").as_bytes()) {
        None if crs.is_missing() => Ok(false),
        Some(b"EPSG:4326" | b"urn:ogc:def:crs:OGC:1.3:CRS84") => Ok(false),
        Some(b"urn:x-mongodb:crs:strictwinding:EPSG:4326") => Ok(true),
        _ => Err(crs.expected("a crs that names EPSG:4326, CRS84 or MongoDB's strict winding order")),
    }
}

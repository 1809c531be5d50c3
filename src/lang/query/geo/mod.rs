//! Geometry: the operators that compare stored shapes with one in the query.
//!
//! GeoJSON lies on a sphere, with great circles for edges. `$box`, `$center` and `$polygon` lie on a plane.

mod flat;
mod line;
pub mod near;
mod polygon;
mod shape;
mod sphere;

use std::f64::consts::PI;

use anyhow::{Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use self::flat::Flat;
use self::line::TOUCHING;
use self::shape::{Pair, Part};
use self::sphere::Vector;
use super::{Build, Condition, Node, Operand, Operator};
use crate::base::error::{Mark, suggestion};
use crate::lang::plan::Compiler;
use crate::value::{Arena, Field, Spec, Value};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$geoWithin",
        "Matches shapes that lie wholly inside a $geometry, $centerSphere, $center, $box or $polygon.",
        ("{shelf: {$geoWithin: {$center: [[0, 0], 5]}}}", "[1, 2]"),
        Build::Field(within),
    ),
    Operator::new(
        "$within",
        "The old name of $geoWithin.",
        ("{shelf: {$within: {$box: [[1, 1], [9, 9]]}}}", "[2, 3]"),
        Build::Field(within),
    ),
    Operator::new(
        "$geoIntersects",
        "Matches shapes that meet a GeoJSON $geometry.",
        (r#"{shelf: {$geoIntersects: {$geometry: {type: "LineString", coordinates: [[3, 0], [3, 9]]}}}}"#, "[2]"),
        Build::Field(intersects),
    ),
];

/// The shape in a query.
enum Region {
    Flat(Flat),
    /// All within an angle of a point.
    Cap(Vector, f64),
    Parts(&'static [Part<'static>]),
}

fn within(c: &mut Compiler, it: &Operand) -> Result<Node> {
    Ok(match region(it, c.arena)? {
        Region::Flat(flat) => {
            Condition::plain(it.path, move |value| shape::stored_pair(value).is_some_and(|at| flat.holds(at))).into()
        }
        Region::Cap(centre, radius) => {
            // Comparing chords spares an arc tangent for each point.
            let chord = if radius < PI { 2.0 * ((radius + TOUCHING) / 2.0).sin() } else { f64::INFINITY };
            on_sphere(it, move |parts, _| {
                parts.iter().all(|part| match part {
                    Part::Point(point) => (*point - centre).length() <= chord,
                    _ => part.distance_to(-centre) >= PI - radius,
                })
            })
        }
        Region::Parts(areas) => {
            let has_area = areas.iter().any(|part| matches!(part, Part::Polygon(_)));
            ensure!(has_area, "nothing lies within a point or a line; give a polygon, or use $geoIntersects");
            on_sphere(it, |parts, arena| parts.iter().all(|part| areas.iter().any(|it| it.contains(*part, arena))))
        }
    })
}

fn intersects(c: &mut Compiler, it: &Operand) -> Result<Node> {
    let Region::Parts(others) = region(it, c.arena)? else {
        bail!("it takes a $geometry; use $geoWithin for the other shapes")
    };
    Ok(on_sphere(it, |parts, arena| parts.iter().any(|part| others.iter().any(|it| it.intersects(*part, arena)))))
}

fn on_sphere(it: &Operand, test: impl Fn(&[Part], &Arena) -> bool + Send + Sync + 'static) -> Node {
    let holds = move |value: Value, arena: &Arena| shape::stored(value, arena).is_some_and(|parts| test(parts, arena));
    Condition::new(it.path, move |value, row| Ok(holds(value, row.arena))).into()
}

fn region(it: &Operand, arena: &'static Arena) -> Result<Region> {
    ensure!(it.siblings.len() == 1, "it must be the only operator under its field; join others with $and");
    let mut shapes = it.value.as_document().into_iter().flatten().filter(|field| field.name != b"$uniqueDocs");
    let field = shapes.next().ok_or_else(|| it.value.expected("a shape, such as {$geometry: …}"))?;
    let region = Region::parse(field, arena).at(field.name)?;
    ensure!(shapes.next().is_none(), "it takes one shape and nothing beside it");
    Ok(region)
}

impl Region {
    fn parse(Field { name, value }: Field<'static>, arena: &'static Arena) -> Result<Self> {
        let members: Vec<_> = shape::members(value).collect();
        Ok(match (name, &members[..]) {
            (b"$geometry", _) if shape::is_legacy(value) => {
                Self::Parts(arena.alloc([Part::Point(shape::on_sphere(shape::pair(value)?)?)]))
            }
            (b"$geometry", _) => {
                let geometry = value.as_document().ok_or_else(|| value.expected("a GeoJSON geometry"))?;
                Self::Parts(shape::geo_json(geometry, arena)?)
            }
            (b"$box", [a, b, ..]) => Self::Flat(Flat::Box([shape::pair(*a)?, shape::pair(*b)?])),
            (b"$box", _) => return Err(value.expected("two opposite corners")),
            (b"$polygon", [_, _, _, ..]) => {
                Self::Flat(Flat::Polygon(members.iter().copied().map(shape::pair).collect::<Result<_>>()?))
            }
            (b"$polygon", _) => return Err(value.expected("three or more corners")),
            (b"$center", _) => circle(value).map(|(centre, radius)| Self::Flat(Flat::Circle(centre, radius)))?,
            (b"$centerSphere", _) => {
                let (centre, radius) = circle(value)?;
                Self::Cap(shape::on_sphere(centre)?, radius)
            }
            _ => {
                let hint = suggestion(name, ["$geometry", "$centerSphere", "$center", "$box", "$polygon"]);
                return Err(anyhow!("{} is not a kind of shape, as $geometry is{hint}", name.as_bstr()));
            }
        })
    }
}

fn circle(value: Spec) -> Result<(Pair, f64)> {
    let [centre, radius] = shape::members(value).collect::<Vec<_>>()[..] else {
        return Err(value.expected("[centre, radius]"));
    };
    Ok((shape::pair(centre)?, near::limit(radius, 0.0)?))
}

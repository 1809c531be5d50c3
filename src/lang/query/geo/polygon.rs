//! Areas on the sphere: what makes one valid, and where points, lines and other areas lie with respect to it.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use anyhow::{Result, ensure};

use super::line::{Line, SAME};
use super::sphere::{Edge, Vector};
use crate::value::{Arena, ArenaVec};

/// Rays are cast from here, a place in the Southern Ocean with no round coordinate.
const ORIGIN: Vector = Vector([-0.312_345_678_9, -0.414_213_562_3, -0.854907773785712]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Inside,
    Border,
    Outside,
}

/// A closed line, and the side of it that is inside.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    line: Line<'a>,
    holds_origin: bool,
    inside_is_left: bool,
}

impl<'a> Ring<'a> {
    /// The inside is to the left if `by_winding`, and otherwise the smaller side. No vertex repeats the one before.
    pub fn new(vertices: &'a [Vector], by_winding: bool, arena: &'a Arena) -> Result<Self> {
        ensure!(vertices.first() == vertices.last(), "a ring must end at the position where it starts");
        ensure!(vertices.len() > 3, "a ring needs three different positions");
        let sorted = arena.alloc_slice_copy(&vertices[1..]);
        sorted.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        ensure!(sorted.windows(2).all(|pair| pair[0] != pair[1]), "a ring cannot pass through a position twice");
        let line = Line::new(vertices, arena);
        ensure!(!line.crosses(line), "a ring cannot cross itself");
        // This is the area of the side without the origin, and it is positive if that side is the left.
        let area: f64 = line.edges().map(|edge| edge.area_with(-ORIGIN)).sum();
        let holds_origin = if by_winding { area < 0.0 } else { area.abs() > TAU };
        Ok(Self { line, holds_origin, inside_is_left: (area > 0.0) != holds_origin })
    }

    fn locate(self, point: Vector, tolerance: f64) -> Side {
        if self.line.passes(point, tolerance) {
            Side::Border
        } else if self.line.separates(Edge(ORIGIN, point)) == self.holds_origin {
            Side::Outside
        } else {
            Side::Inside
        }
    }

    /// Whether some stretch of `line` lies on a side that is `wanted`.
    fn has_stretch(self, line: Line, wanted: impl Fn(Side) -> bool, arena: &Arena) -> bool {
        if !self.line.may_meet(line) {
            return wanted(self.locate(line.vertices[0], SAME));
        }
        let mut cuts = ArenaVec::new_in(arena);
        line.edges().any(|edge| {
            self.line.cut(edge, &mut cuts);
            cuts.windows(2).any(|ends| wanted(self.locate(Edge(ends[0], ends[1]).middle(), SAME)))
        })
    }

    fn reaches(self, line: Line, side: Side, arena: &Arena) -> bool {
        self.has_stretch(line, |found| found == side, arena)
    }

    /// A point just inside, which tells apart rings that have the same border.
    fn witness(self) -> Vector {
        let edge = Edge(self.line.vertices[0], self.line.vertices[1]);
        edge.middle() + edge.normal().unit() * if self.inside_is_left { 100.0 * SAME } else { -100.0 * SAME }
    }

    fn contains(self, other: Ring, arena: &Arena) -> bool {
        self.locate(other.witness(), SAME) != Side::Outside
            && !self.reaches(other.line, Side::Outside, arena)
            && !other.reaches(self.line, Side::Inside, arena)
    }

    /// Whether they share some area, and not just a border.
    fn overlaps(self, other: Ring, arena: &Arena) -> bool {
        self.locate(other.witness(), SAME) == Side::Inside
            || self.reaches(other.line, Side::Inside, arena)
            || other.reaches(self.line, Side::Inside, arena)
    }
}

#[derive(Clone, Copy)]
pub struct Polygon<'a> {
    shell: Ring<'a>,
    holes: &'a [Ring<'a>],
}

impl<'a> Polygon<'a> {
    pub fn new(shell: Ring<'a>, holes: &'a [Ring<'a>], arena: &Arena) -> Result<Self> {
        let keeps_to = |side, ring: &Ring, other: &Ring| !ring.has_stretch(other.line, |found| found != side, arena);
        for (at, hole) in holes.iter().enumerate() {
            ensure!(keeps_to(Side::Inside, &shell, hole), "each ring after the first must lie inside the first");
            let shared = hole.line.vertices[1..].iter().filter(|vertex| shell.line.passes(**vertex, 0.0)).count();
            ensure!(shared < 2, "a hole can share only one position with the ring around it");
            let is_apart = |other| keeps_to(Side::Outside, hole, other) && keeps_to(Side::Outside, other, hole);
            ensure!(holes[..at].iter().all(is_apart), "the holes of a polygon cannot overlap");
        }
        Ok(Self { shell, holes })
    }

    /// The border, to within `tolerance`, counts as inside.
    pub fn holds(self, point: Vector, tolerance: f64) -> bool {
        self.shell.locate(point, tolerance) != Side::Outside
            && self.holes.iter().all(|hole| hole.locate(point, tolerance) != Side::Inside)
    }

    pub fn distance_to(self, point: Vector) -> f64 {
        let to_border = |least: f64, ring: &Ring| least.min(ring.line.distance_to(point));
        if self.holds(point, 0.0) { 0.0 } else { self.holes.iter().fold(self.shell.line.distance_to(point), to_border) }
    }

    pub fn contains_line(self, line: Line, arena: &Arena) -> bool {
        !self.shell.reaches(line, Side::Outside, arena)
            && !self.holes.iter().any(|hole| hole.reaches(line, Side::Inside, arena))
    }

    pub fn meets_line(self, line: Line, arena: &Arena) -> bool {
        self.shell.has_stretch(line, |side| side != Side::Outside, arena)
            && self.holes.iter().all(|hole| hole.has_stretch(line, |side| side != Side::Inside, arena))
    }

    pub fn contains(self, other: Polygon, arena: &Arena) -> bool {
        self.shell.contains(other.shell, arena)
            && self.holes.iter().all(|hole| !other.shell.overlaps(*hole, arena) || other.leaves_out(*hole, arena))
    }

    /// Whether they share some area, and not just a border.
    pub fn overlaps(self, other: Polygon, arena: &Arena) -> bool {
        self.shell.overlaps(other.shell, arena)
            && !self.leaves_out(other.shell, arena)
            && !other.leaves_out(self.shell, arena)
    }

    fn leaves_out(self, ring: Ring, arena: &Arena) -> bool {
        self.holes.iter().any(|hole| hole.contains(ring, arena))
    }
}

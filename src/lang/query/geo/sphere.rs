//! Points and great-circle arcs on the unit sphere. Distances are angles in radians.

use std::ops::{Add, Mul, Neg, Sub};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Vector(pub [f64; 3]);

impl Vector {
    pub fn from_degrees([longitude, latitude]: [f64; 2]) -> Self {
        let (sin_longitude, cos_longitude) = longitude.to_radians().sin_cos();
        let (sin_latitude, cos_latitude) = latitude.to_radians().sin_cos();
        Self([cos_longitude * cos_latitude, sin_longitude * cos_latitude, sin_latitude])
    }

    pub fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self(std::array::from_fn(|axis| combine(self.0[axis], other.0[axis])))
    }

    pub fn dot(self, other: Self) -> f64 {
        let [x, y, z] = self.zip(other, f64::mul).0;
        x + y + z
    }

    pub fn cross(self, other: Self) -> Self {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }

    pub fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    pub fn unit(self) -> Self {
        self * self.length().recip()
    }

    pub fn angle_to(self, other: Self) -> f64 {
        self.cross(other).length().atan2(self.dot(other))
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, f64::add)
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, f64::sub)
    }
}

impl Mul<f64> for Vector {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|part| part * factor))
    }
}

impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

/// The shortest way from one point to another.
#[derive(Clone, Copy)]
pub struct Edge(pub Vector, pub Vector);

impl Edge {
    /// The cross product of the ends, which points to the left, in a form that stays accurate when they are close.
    pub fn normal(self) -> Vector {
        self.0.cross(self.1 - self.0)
    }

    pub fn middle(self) -> Vector {
        (self.0 + self.1).unit()
    }

    pub fn distance_to(self, point: Vector) -> f64 {
        let normal = self.normal();
        let is_abreast =
            normal.cross(self.0).dot(point - self.0) > 0.0 && self.1.cross(normal).dot(point - self.1) > 0.0;
        if is_abreast {
            normal.dot(point - self.0).abs().atan2(normal.cross(point).length())
        } else {
            point.angle_to(self.0).min(point.angle_to(self.1))
        }
    }

    /// Positive if `point` is to the left. The sign is exact.
    fn side_of(self, point: Vector) -> f64 {
        let [a, b, c, centre] = [self.0.0, self.1.0, point.0, [0.0; 3]].map(|[x, y, z]| robust::Coord3D { x, y, z });
        robust::orient3d(a, b, c, centre)
    }

    /// Whether the two pass through each other, rather than touch.
    pub fn crosses(self, other: Self) -> bool {
        let sides = [self.side_of(other.0), -self.side_of(other.1), -other.side_of(self.0), other.side_of(self.1)];
        sides.iter().all(|side| *side > 0.0) || sides.iter().all(|side| *side < 0.0)
    }

    /// As [`Self::crosses`], but an end of `other` that is in line with this edge counts as on its left, so that a
    /// path that goes through at a vertex is counted once.
    pub fn is_passed_by(self, other: Self) -> bool {
        let starts_left = self.side_of(other.0) >= 0.0;
        starts_left != (self.side_of(other.1) >= 0.0)
            && starts_left == (other.side_of(self.0) < 0.0)
            && starts_left == (other.side_of(self.1) > 0.0)
    }

    /// Where `other`, which crosses this edge, does so.
    pub fn crossing(self, other: Self) -> Vector {
        let [from, to] = [self.0, self.1].map(|end| other.normal().dot(end - other.0).abs() + f64::MIN_POSITIVE);
        (self.0 + (self.1 - self.0) * (from / (from + to))).unit()
    }

    /// The area of the triangle that it makes with `apex`, negative if that is to the right.
    pub fn area_with(self, apex: Vector) -> f64 {
        2.0 * self.normal().dot(apex).atan2(1.0 + apex.dot(self.0) + apex.dot(self.1) + self.0.dot(self.1))
    }
}

/// A box in space around some edges.
#[derive(Clone, Copy)]
pub struct Bounds {
    low: Vector,
    high: Vector,
}

impl Bounds {
    pub fn around(Edge(from, to): Edge, margin: f64) -> Self {
        // An arc strays from its chord by less than a quarter of the chord's square.
        let margin = Vector([margin + (to - from).dot(to - from) / 4.0; 3]);
        Self { low: from.zip(to, f64::min) - margin, high: from.zip(to, f64::max) + margin }
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.zip(other.low, f64::min), high: self.high.zip(other.high, f64::max) }
    }

    pub fn overlaps(self, other: Self) -> bool {
        (0..3).all(|axis| self.low.0[axis] <= other.high.0[axis] && other.low.0[axis] <= self.high.0[axis])
    }

    /// Whether the plane through the centre of the sphere with this normal cuts it.
    pub fn meets_plane(self, normal: Vector) -> bool {
        (self.low + self.high).dot(normal).abs() <= (self.high - self.low).dot(Vector(normal.0.map(f64::abs)))
    }
}

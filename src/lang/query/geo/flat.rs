//! The legacy shapes on the plane, which hold only points.

use super::shape::Pair;

pub enum Flat {
    Box([Pair; 2]),
    Circle(Pair, f64),
    Polygon(Vec<Pair>),
}

impl Flat {
    pub fn holds(&self, point: Pair) -> bool {
        match self {
            Self::Box([a, b]) => is_between(point, *a, *b),
            Self::Circle(centre, radius) => distance(*centre, point) <= *radius,
            Self::Polygon(corners) => polygon_holds(corners, point),
        }
    }
}

pub fn distance(a: Pair, b: Pair) -> f64 {
    let (x, y) = (a[0] - b[0], a[1] - b[1]);
    (x * x + y * y).sqrt()
}

fn is_between(point: Pair, a: Pair, b: Pair) -> bool {
    (0..2).all(|axis| (a[axis].min(b[axis])..=a[axis].max(b[axis])).contains(&point[axis]))
}

/// Counts the sides that a ray to the right passes through.
fn polygon_holds(corners: &[Pair], point @ [x, y]: Pair) -> bool {
    let mut inside = false;
    for (&a, &b) in corners.iter().zip(corners.iter().cycle().skip(1)) {
        let is_along_axis = a[0] == b[0] || a[1] == b[1];
        if point == a || is_along_axis && is_between(point, a, b) {
            return true;
        }
        if (a[1] < y) != (b[1] < y) {
            inside ^= x <= (y - a[1]) * (b[0] - a[0]) / (b[1] - a[1]) + a[0];
        }
    }
    inside
}

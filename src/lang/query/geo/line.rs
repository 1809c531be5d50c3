//! Chains of edges, with a tree of bounds that finds the few edges near a place.

use super::sphere::{Bounds, Edge, Vector};
use crate::value::{Arena, ArenaVec};

/// Places this close are the same but for rounding.
pub const SAME: f64 = 1e-14;

/// A point this close to a shape touches it. MongoDB rounds points to cells about a centimetre wide.
pub const TOUCHING: f64 = 5e-10;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub vertices: &'a [Vector],
    /// Node `n` covers nodes `2n` and `2n + 1`. The second half are the edges, whose neighbours are near in space.
    tree: &'a [Bounds],
}

impl<'a> Line<'a> {
    /// There are at least two vertices.
    pub fn new(vertices: &'a [Vector], arena: &'a Arena) -> Self {
        let count = vertices.len() - 1;
        let leaf = |at: usize| Bounds::around(Edge(vertices[at], vertices[at + 1]), TOUCHING);
        let tree = arena.alloc_slice_fill_with(2 * count, |node| leaf(node.saturating_sub(count)));
        for node in (1..count).rev() {
            tree[node] = tree[2 * node].union(tree[2 * node + 1]);
        }
        Self { vertices, tree }
    }

    pub fn edges(self) -> impl Iterator<Item = Edge> {
        self.vertices.windows(2).map(|ends| Edge(ends[0], ends[1]))
    }

    pub fn may_meet(self, other: Line) -> bool {
        self.tree[1].overlaps(other.tree[1])
    }

    /// Whether `test` holds for any edge under `node` whose bounds are `wanted`.
    fn search(self, node: usize, wanted: &impl Fn(Bounds) -> bool, test: &mut impl FnMut(Edge) -> bool) -> bool {
        wanted(self.tree[node])
            && match node.checked_sub(self.tree.len() / 2) {
                Some(at) => test(Edge(self.vertices[at], self.vertices[at + 1])),
                None => self.search(2 * node, wanted, test) || self.search(2 * node + 1, wanted, test),
            }
    }

    fn any_near(self, edge: Edge, mut test: impl FnMut(Edge) -> bool) -> bool {
        let around = Bounds::around(edge, 0.0);
        self.search(1, &|bounds| bounds.overlaps(around), &mut test)
    }

    /// `tolerance` is at most [`TOUCHING`].
    pub fn passes(self, point: Vector, tolerance: f64) -> bool {
        self.any_near(Edge(point, point), |edge| edge.distance_to(point) <= tolerance)
    }

    pub fn distance_to(self, point: Vector) -> f64 {
        self.edges().map(|edge| edge.distance_to(point)).fold(f64::INFINITY, f64::min)
    }

    pub fn crosses(self, other: Line) -> bool {
        other.edges().any(|edge| self.any_near(edge, |near| near.crosses(edge)))
    }

    /// Whether the two cross or touch.
    pub fn meets(self, other: Line) -> bool {
        let touches = |a: Line, b: Line| a.vertices.iter().any(|vertex| b.passes(*vertex, SAME));
        self.may_meet(other) && (self.crosses(other) || touches(self, other) || touches(other, self))
    }

    /// Whether it goes through `ray` an odd number of times.
    pub fn separates(self, ray: Edge) -> bool {
        let (normal, mut odd) = (ray.normal(), false);
        self.search(1, &|bounds| bounds.meets_plane(normal), &mut |edge| {
            odd ^= ray.is_passed_by(edge);
            false
        });
        odd
    }

    /// Replaces `cuts` with the ends of `edge` and the points between at which this line meets it, in order.
    pub fn cut(self, edge: Edge, cuts: &mut ArenaVec<Vector>) {
        cuts.clear();
        cuts.extend([edge.0, edge.1]);
        self.any_near(edge, |near| {
            cuts.extend([near.0, near.1].into_iter().filter(|end| edge.distance_to(*end) <= SAME));
            cuts.extend(edge.crosses(near).then(|| edge.crossing(near)));
            false
        });
        cuts.sort_unstable_by(|a, b| (*a - edge.0).length().total_cmp(&(*b - edge.0).length()));
        cuts.dedup_by(|a, b| (*a - *b).length() <= 100.0 * SAME);
    }
}

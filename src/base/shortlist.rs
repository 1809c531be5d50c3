//! Keeping the first few of many items in some order.

use std::cmp::Ordering;
use std::vec::Drain;

/// It holds up to twice its limit, so that dropping the losers costs little for each. No two items that differ may tie.
pub struct Shortlist<T> {
    limit: usize,
    items: Vec<T>,
    /// Whether the last of the first `limit` is the worst of them.
    has_bar: bool,
}

impl<T> Shortlist<T> {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit.max(1), items: Vec::new(), has_bar: false }
    }

    /// What a newcomer has to beat, once that is known.
    #[inline]
    pub fn bar(&self) -> Option<&T> {
        self.has_bar.then(|| &self.items[self.limit - 1])
    }

    /// Gives the items that have lost their place.
    #[inline]
    pub fn push(&mut self, item: T, order: impl Fn(&T, &T) -> Ordering) -> Drain<'_, T> {
        self.items.push(item);
        if self.items.len() / 2 >= self.limit { self.prune(order) } else { self.items.drain(..0) }
    }

    /// Leaves only the best, and gives the others.
    pub fn prune(&mut self, order: impl Fn(&T, &T) -> Ordering) -> Drain<'_, T> {
        self.has_bar = self.items.len() >= self.limit;
        if self.has_bar {
            self.items.select_nth_unstable_by(self.limit - 1, order);
        }
        self.items.drain(self.limit.min(self.items.len())..)
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// For changes that keep their order.
    pub fn items_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

//! The key of a group. An `_id` that is written as a document is kept as its parts, whose names never vary.

use super::Group;
use crate::lang::expr::Expr;
use crate::value::{Arena, Batch, Collation, Document, Value, bson, hash};

/// A column for each part. There is at least one.
#[derive(Clone, Copy)]
pub struct Keys<'a>(&'a [&'a [&'a Value<'a>]]);

impl Group {
    fn parts(&self) -> Option<&[(&'static [u8], Expr)]> {
        if let Expr::Document(parts) = &self.id { Some(&parts[..]).filter(|parts| !parts.is_empty()) } else { None }
    }

    pub(super) fn part_count(&self) -> usize {
        self.parts().map_or(1, <[_]>::len)
    }

    /// Those of the documents that are left in `batch` afterwards.
    pub(super) fn keys<'a>(&self, batch: &mut Batch<'a>) -> Keys<'a> {
        let count = self.part_count();
        Keys(batch.shared.arena.alloc_slice_fill_with(count, |at| {
            let column = self.parts().map_or(&self.id, |parts| &parts[at].1).column(batch);
            // In MongoDB a key of one part is that part, so there too a missing value groups with null.
            if count == 1 {
                column.iter_mut().filter(|value| value.is_missing()).for_each(|value| *value = &Value::Null);
            }
            &*column
        }))
    }

    /// The `_id` that has these parts.
    #[inline(always)]
    pub(super) fn id<'a>(&self, mut values: impl Iterator<Item = Value<'a>>, arena: &'a Arena) -> Value<'a> {
        match self.parts() {
            Some(parts) => Document::of(parts.iter().map(|(name, _)| *name).zip(values), arena).into(),
            None => values.next().unwrap_or_default(),
        }
    }
}

impl<'a> Keys<'a> {
    #[inline(always)]
    pub fn at(self, at: usize) -> impl Iterator<Item = Value<'a>> {
        self.0.iter().map(move |column| *column[at])
    }

    #[inline(always)]
    pub fn hash(self, hashes: &mut [u64], collation: Collation) {
        hashes.iter_mut().zip(self.0[0]).for_each(|(hash, value)| *hash = hash::of(value, collation));
        for column in &self.0[1..] {
            hashes
                .iter_mut()
                .zip(*column)
                .for_each(|(hash, value)| *hash = hash::chain(*hash, hash::of(value, collation)));
        }
    }

    /// Whether the key at `at` equals the one at the front of `tagged`.
    #[inline(always)]
    pub fn equals(self, at: usize, tagged: &[u8], collation: Collation) -> bool {
        match self.0 {
            [only] => bson::after_equal(tagged, only[at], collation).is_some(),
            columns => columns.iter().try_fold(tagged, |rest, it| bson::after_equal(rest, it[at], collation)).is_some(),
        }
    }

    #[inline(always)]
    pub fn write(self, at: usize, out: &mut Vec<u8>) {
        for column in self.0 {
            bson::write_lent(column[at], out);
        }
    }
}

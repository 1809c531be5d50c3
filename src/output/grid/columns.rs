//! The columns of a result, in the order in which they first appear.

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};

use crate::base::bytes::{append_between, same_bytes};
use crate::value::json::spell;

/// As many as a spreadsheet holds. Every row has a cell for each, so ids used as keys would fill any disk.
const MAX_COLUMNS: usize = 16_384;

/// A column's key is the names on its path, each ended by a zero byte, so `"a.b"` and `a: {b}` stay apart.
/// Where a document repeats a path, the number of the repetition follows.
#[derive(Default)]
pub struct Columns {
    numbers: HashMap<Box<[u8]>, usize>,
    columns: Vec<Column>,
    /// The column that was last asked for.
    latest: usize,
    /// Room for a key.
    key: Vec<u8>,
}

struct Column {
    key: Box<[u8]>,
    /// The last row that had its path, and how often.
    row: Option<u64>,
    repetitions: i64,
    /// The column that was last asked for after this one.
    next: usize,
}

impl Columns {
    pub fn count(&self) -> usize {
        self.columns.len()
    }

    /// The column for the field `name` under `path` in `row`.
    #[inline(always)]
    pub(super) fn column_for(&mut self, path: &[u8], name: &[u8], row: u64) -> Result<usize> {
        let is_its = |key: &[u8]| match key.split_at_checked(path.len()) {
            Some((outer, [own @ .., 0])) => same_bytes(own, name) && same_bytes(outer, path),
            _ => false,
        };
        // Rows mostly repeat the order of their fields.
        let number = match self.columns.get(self.latest) {
            Some(&Column { next, .. }) if is_its(&self.columns[next].key) => next,
            _ => self.find(path, name, None).inspect(|number| self.columns[self.latest].next = *number)?,
        };
        self.latest = number;
        let column = &mut self.columns[number];
        if column.row.replace(row) != Some(row) {
            column.repetitions = 0;
            return Ok(number);
        }
        column.repetitions += 1;
        let repetition = Some(column.repetitions);
        self.find(path, name, repetition)
    }

    #[inline(never)]
    fn find(&mut self, path: &[u8], name: &[u8], repetition: Option<i64>) -> Result<usize> {
        let mut key = std::mem::take(&mut self.key);
        path.clone_into(&mut key);
        append_between([], name, [0], &mut key);
        repetition.into_iter().for_each(|repetition| spell::integer(repetition, &mut key));
        let number = self.number(&key);
        self.key = key;
        number
    }

    /// Adds the columns of `other`, and gives the number that each has here.
    pub(super) fn adopt(&mut self, other: &Self) -> Result<Vec<usize>> {
        other.columns.iter().map(|column| self.number(&column.key)).collect()
    }

    fn number(&mut self, key: &[u8]) -> Result<usize> {
        if let Some(&number) = self.numbers.get(key) {
            return Ok(number);
        }
        ensure!(
            self.count() < MAX_COLUMNS,
            "the result has more than {MAX_COLUMNS} columns; if ids are used as keys, $objectToArray makes them values"
        );
        self.numbers.insert(key.into(), self.count());
        self.columns.push(Column { key: key.into(), row: None, repetitions: 0, next: 0 });
        Ok(self.count() - 1)
    }

    /// The dotted paths. Where two would read the same, the later one ends in `#2`.
    pub fn headings(&self) -> Vec<Vec<u8>> {
        let dotted = |column: &Column| column.key[..column.key.rfind_byte(0).unwrap_or(0)].replace([0], ".");
        let paths: Vec<_> = self.columns.iter().map(dotted).collect();
        let (taken, mut uses) = (HashSet::<_>::from_iter(&paths), HashMap::new());
        let heading = |path| loop {
            let nth: &mut usize = uses.entry(path).or_default();
            *nth += 1;
            let numbered = [Vec::as_slice(path), format!("#{nth}").as_bytes()].concat();
            match nth {
                1 => break path.clone(),
                _ if !taken.contains(&numbered) => break numbered,
                _ => {}
            }
        };
        paths.iter().map(heading).collect()
    }
}

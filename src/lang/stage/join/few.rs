//! Reading only those blocks of the other side that its index leaves for the few values which a join will look for.

use anyhow::ensure;

use super::probe::{Fields, each_value};
use crate::exec::{Env, Stream};
use crate::index::{Sieve, Test};
use crate::value::{Arena, Collation, Document, Path, Spec, Value, compare};

/// How many values, with repeats, are few, and how many bytes they may take.
const MOST: usize = 1000;
const MOST_BYTES: usize = 1 << 20;

/// All that the local field holds.
#[derive(Clone)]
pub struct Few {
    local: Path,
    /// In order.
    values: Vec<Spec>,
}

impl Few {
    /// None if there are too many. An error in `input` is met again in its turn.
    pub fn gather(input: Stream, fields: &Fields) -> Option<Self> {
        let (arena, mut values): (&Arena, _) = (Box::leak(Box::default()), Vec::new());
        let gathered = input.for_each(&mut |row| {
            values.extend(sought(row.document, &fields.local).into_iter().map(|value| value.copy_into(arena)));
            ensure!(values.len() <= MOST && arena.allocated_bytes() <= MOST_BYTES);
            Ok(())
        });
        values.sort_by(|a, b| compare(*a, *b, Collation::BINARY));
        gathered.ok().map(|()| Self { local: fields.local.clone(), values })
    }

    pub fn sieve(&self, foreign: &Path, collation: Collation) -> Sieve {
        Sieve::test(foreign, Test::one_of(&self.values, collation))
    }

    /// Fails at a document that looks for another value, whose matches may not have been read.
    pub fn guard<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Stream<'p> {
        input.transform(env, move |row, emit| {
            let is_known = |value| self.values.binary_search_by(|it| compare(*it, value, Collation::BINARY)).is_ok();
            ensure!(
                sought(row.document, &self.local).into_iter().all(is_known),
                "the input changed while it was being read"
            );
            emit(row)
        })
    }
}

fn sought<'a>(document: Document<'a>, local: &Path) -> Vec<Value<'a>> {
    let mut values = Vec::new();
    each_value(document.into(), &local.0, &mut |value| values.push(value));
    if values.is_empty() { vec![Value::Null] } else { values }
}

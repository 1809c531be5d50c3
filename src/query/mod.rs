//! The query language of `$match` and `find`.

use anyhow::{Result, bail};

use crate::expr::Row;
use crate::plan::{Compiler, Needs};
use crate::table::{Kind, Table};
use crate::value::{Path, Spec};

pub static OPERATORS: Table<()> = Table { kind: Kind::Query, families: &[] };

/// A compiled query. The default passes everything.
#[derive(Default)]
pub struct Filter(Vec<Filter>);

impl Filter {
    pub fn matches(&self, _row: &Row) -> Result<bool> {
        Ok(self.0.is_empty())
    }

    /// Adds the paths that it reads.
    pub fn add_needs(&self, _needs: &mut Needs) {}

    /// The parts that must all pass, in order.
    pub fn into_conjuncts(self) -> Vec<Self> {
        self.0
    }

    /// The inverse of [`Self::into_conjuncts`].
    pub fn all_of(conjuncts: Vec<Self>) -> Self {
        Self(conjuncts)
    }

    /// The paths on which the outcome depends, or none if it may not be moved, as with `$rand`.
    pub fn paths(&self) -> Option<Vec<Path>> {
        None
    }

    /// The query as text, for `--explain`.
    pub fn explain(&self) -> String {
        String::new()
    }
}

impl Compiler {
    pub fn filter(&mut self, _spec: Spec) -> Result<Filter> {
        bail!("queries are not supported")
    }
}

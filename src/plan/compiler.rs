//! What is known while a pipeline is compiled.

use std::sync::Arc;

use anyhow::Result;

use super::Needs;
use crate::expr::variable::{Meaning, Variables, check_name};
use crate::input::{Catalog, Collection};
use crate::query::Node;
use crate::stage::geo_near::Noted;
use crate::value::{Arena, Collation, Spec, Value};

/// Each kind of thing adds its own methods: [`Self::expr`], [`Self::filter`], [`Self::accumulation`].
pub struct Compiler {
    /// For constants, which live as long as the process.
    pub arena: &'static Arena,
    pub collation: Collation,
    pub variables: Variables,
    /// Where other collections are found.
    pub catalog: &'static Catalog,
    pub place: Place,
    /// A script may carry something from one document to the next, so all must meet it in order, on one thread.
    pub is_sequential: bool,
}

/// Where the stage being compiled stands.
#[derive(Clone, Default)]
pub struct Place {
    /// As in `stage 2 ($group)`.
    pub label: &'static str,
    /// The names of the stages whose sub-pipelines enclose it, outermost first.
    pub within: Vec<&'static str>,
    /// Its own name, as in `$group`.
    pub name: &'static str,
    /// Some enclosing pipeline is one of a `$facet`.
    pub is_in_facet: bool,
    pub is_first: bool,
    pub is_last: bool,
    /// Earlier stages only select, sort and drop fields, which MongoDB does on documents as stored.
    pub sees_stored: bool,
    /// What its pipeline runs on.
    pub collection: Option<Collection>,
    /// Of `1` and `1.0`, its `$min` and `$max` keep the earlier, as expressions do. MongoDB's `$group` keeps the later.
    pub earlier_wins_ties: bool,
    /// It may give another result each time that it runs.
    pub is_volatile: bool,
    /// The conditions on variables alone in its pipeline so far.
    pub guards: Vec<Arc<Node>>,
    /// What is left of a `$geoNear` for `$meta` to read.
    pub near: Noted,
}

impl Compiler {
    /// `now` is the value of `$$NOW`, in milliseconds since 1970.
    pub fn new(catalog: &'static Catalog, collation: Collation, now: i64) -> Self {
        let mut variables = Variables::default();
        variables.define(b"NOW", Meaning::Constant(Value::Date(now)));
        variables.define(b"REMOVE", Meaning::Constant(Value::Missing));
        for name in ["CLUSTER_TIME", "USER_ROLES", "SEARCH_META"] {
            variables.define(name.as_bytes(), Meaning::Unavailable("has a value only on a running server"));
        }
        Self {
            arena: Box::leak(Box::default()),
            collation,
            variables,
            catalog,
            place: Place::default(),
            is_sequential: false,
        }
    }

    /// Notes that the stage being compiled may give another result each time.
    pub fn note_volatile(&mut self) {
        self.place.is_volatile = true;
    }

    /// Defines the variables of `--let`.
    pub fn define_constants(&mut self, spec: Spec) -> Result<()> {
        for field in spec.as_document().ok_or_else(|| spec.expected("a document of variables"))? {
            check_name(field.name)?;
            let expr = self.expr(field.value)?;
            let mut needs = Needs::default();
            expr.add_needs(&mut needs);
            anyhow::ensure!(needs == Needs::default(), "a variable of the whole pipeline cannot read a field");
            let row = crate::expr::Row::new(crate::value::Document::EMPTY, self.arena, Default::default());
            self.variables.define(field.name, Meaning::Constant(expr.eval(&row)?));
        }
        Ok(())
    }
}

//! What is known while a pipeline is compiled.

use anyhow::Result;

use crate::input::{Catalog, Collection};
use crate::lang::expr::variable::{Meaning, Variables, check_name};
use crate::lang::stage::geo_near::Noted;
use crate::output::OutDir;
use crate::value::{Arena, Collation, Document, Needs, Row, Spec, Value};

/// Each kind of thing adds its own methods: [`Self::expr`], [`Self::filter`], [`Self::accumulation`].
pub struct Compiler {
    /// For constants, which live as long as the process.
    pub arena: &'static Arena,
    pub collation: Collation,
    pub variables: Variables,
    /// Where other collections are found.
    pub catalog: &'static Catalog,
    pub site: Site,
    /// A script may carry something from one document to the next, so all must meet it in order, on one thread.
    pub is_sequential: bool,
    /// A `$sample` has been compiled, after which MongoDB has a random number with each document.
    pub has_sampled: bool,
    /// The global variables of scripts.
    pub scope: Document<'static>,
    pub out_dir: OutDir,
    /// Likely slips that the results would not give away.
    pub doubts: Vec<String>,
}

/// Where the stage being compiled stands.
#[derive(Clone, Default)]
pub struct Site {
    /// As in `stage 2 ($group)`.
    pub label: &'static str,
    /// The names of the stages whose sub-pipelines enclose it, outermost first.
    pub within: Vec<&'static str>,
    /// Its own name, as in `$group`.
    pub name: &'static str,
    /// Some enclosing pipeline is one of a `$facet`.
    pub is_in_facet: bool,
    /// It is a filter of its own, rather than one that is part of other work.
    pub is_match: bool,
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
        let (arena, site, out_dir, doubts) =
            (Box::leak(Box::default()), Site::default(), OutDir::default(), Vec::new());
        Self {
            arena,
            collation,
            variables,
            catalog,
            site,
            is_sequential: false,
            has_sampled: false,

            scope: Document::EMPTY,
            out_dir,
            doubts,
        }
    }

    /// Notes that the stage being compiled may give another result each time.
    pub fn note_volatile(&mut self) {
        self.site.is_volatile = true;
    }

    /// Defines the variables of `--let`.
    pub fn define_constants(&mut self, spec: Spec) -> Result<()> {
        for field in spec.as_document().ok_or_else(|| spec.expected("a document of variables"))? {
            check_name(field.name)?;
            let expr = self.expr(field.value)?;
            let mut needs = Needs::default();
            expr.add_needs(&mut needs);
            anyhow::ensure!(needs == Needs::default(), "a variable of the whole pipeline cannot read a field");
            let row = Row::new(Document::EMPTY, self.arena, Default::default());
            self.variables.define(field.name, Meaning::Constant(expr.eval(&row)?));
        }
        Ok(())
    }
}

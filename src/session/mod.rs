//! The one way to run a statement: open a [`Session`], ask it for a plan, and run that with a [`Driver`].

mod figures;
mod hints;
mod local;
mod progress;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};

pub use local::Local;
pub use progress::Progress;

use crate::base::error::Mark;
use crate::exec::{self, Diligence, Env, Runtime, Stream};
use crate::input::{self, Catalog, Collection};
use crate::lang::plan::{Compiler, Plan};
use crate::output::file::Arrival;
use crate::output::{self, Format, Output};
use crate::syntax::Statement;
use crate::value::{Arena, Collation, Document, Needs, Row, Spec, Value};

/// The options of every command that reads inputs.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Options {
    #[command(flatten, next_help_heading = "Input")]
    pub input: input::Options,

    #[command(flatten, next_help_heading = "Output")]
    pub output: output::Options,

    #[command(flatten, next_help_heading = "Running")]
    pub exec: exec::Options,
}

/// Where and when the steps of a plan run: here, on a cluster, or again and again as a file grows.
pub trait Driver {
    /// Prepares and runs `plan`, and delivers its results. Gives their number.
    fn drive(&mut self, plan: &mut Plan, session: &Session) -> Result<u64>;

    fn has_end(&self) -> bool {
        true
    }

    /// Its lines for `--explain`.
    fn explain(&self, _plan: &Plan) -> Vec<String> {
        Vec::new()
    }

    /// Its label and line for `--stats`.
    fn figures(&self) -> Option<(&str, String)> {
        None
    }

    /// Points out likely slips, after a run that read all it wanted to.
    fn hint(&self, _plan: &Plan, _env: Env) {}
}

/// All that one command works with. Its runtime, which holds the diagnostics, and its catalog last until the exit.
pub struct Session {
    pub env: Env<'static>,
    pub inputs: Vec<PathBuf>,
    pub catalog: &'static Catalog,
    pub output: Output,
    started: Instant,
}

impl Session {
    /// `for_people` is the format on a terminal when none is asked for.
    pub fn open(inputs: &[PathBuf], options: Options, for_people: Format, reads_input: bool) -> Result<Self> {
        if reads_input && inputs.is_empty() && std::io::stdin().is_terminal() {
            return None.context("there is no input: name a file or a dump last, or pipe one in").usage();
        }
        let (started, env) = (Instant::now(), Runtime::start(options.exec));
        let catalog = &*Box::leak(Box::new(Catalog::open(inputs, options.input, env)?));
        let output = Output::new(options.output, for_people).usage()?;

        Ok(Self { env, inputs: inputs.to_vec(), catalog, output, started })
    }

    /// Freeing a plan's tables would only delay the exit, so it never is.
    pub fn plan(&mut self, statement: &Statement) -> Result<&'static mut Plan> {
        let collection = statement.reads_input().then(|| self.catalog.main()).transpose()?;
        let mut plan = self.compile(statement, collection).usage()?;
        if !self.env.runtime.options.no_optimize {
            plan.optimize(Needs::whole());
        }
        if plan.is_sequential {
            self.env.threads = 1;
        }
        Ok(Box::leak(Box::new(plan)))
    }

    fn compile(&self, statement: &Statement, collection: Option<Collection>) -> Result<Plan> {
        let is_given = |spec: &Spec| !spec.is_missing() && !spec.as_document().is_some_and(Document::is_empty);
        let own = collection.as_ref().map_or(Value::Missing, Collection::collation);
        let collation = [statement.collation, own].into_iter().find(is_given);
        let collation = collation.map_or(Ok(Collation::BINARY), Collation::parse).context("the collation")?;
        let mut c =
            Compiler { out_dir: self.output.out_dir(), ..Compiler::new(self.catalog, collation, statement.now) };
        statement.variables.iter().try_for_each(|variables| c.define_constants(*variables)).context("let")?;
        let mut plan = c.plan(collection, statement.stages)?;
        c.apply_hint(statement.hint, &mut plan).context("the hint")?;
        Ok(Plan { is_sequential: c.is_sequential, doubts: c.doubts, ..plan })
    }

    /// Runs `plan` to its end, and says what there is to say about that.
    pub fn run(&self, plan: &mut Plan, driver: &mut dyn Driver, shows_stats: bool) -> Result<()> {
        // Only the plan knows all the inputs.
        self.output.check(self.catalog)?;
        let audit = &self.env.runtime.audit;
        let is_kept = driver.has_end() && (self.output.is_file() || plan.written().is_some());
        audit.set_diligence(if is_kept { Diligence::ToTheEnd } else { Diligence::IfNear });
        let count = audit.conclude(driver.drive(plan, self)).map(|count| plan.written().unwrap_or(count));
        audit.set_diligence(Diligence::None);
        figures::report_skipped(self.env.runtime);
        if let (true, Ok(count)) = (shows_stats, &count) {
            figures::report(plan, driver, self.env.runtime, *count, self.started.elapsed());
        }
        // Last, since a second look at the input must not count in the figures.
        if count.is_ok() || self.output.fails_empty() {
            driver.hint(plan, self.env);
        }
        count.map(drop)
    }

    /// For a driver with one result: writes what `start` makes of `plan`, under a progress bar.
    pub fn deliver<'p>(
        &self,
        plan: &'p mut Plan,
        arrival: Arrival,
        start: impl FnOnce(&'p mut Plan) -> Result<Stream<'p>>,
    ) -> Result<u64> {
        let (collection, writes, env) = (plan.collection.clone(), plan.written().is_some(), self.env);
        Progress::during(
            &env.runtime.stats,
            || collection?.size(),
            |progress| match start(plan)? {
                _ if writes => Ok(0),
                results if self.output.is_file() => self.output.write(results, arrival, env),
                results => self.output.write(progress.make_way(results, env), arrival, env),
            },
        )
    }

    /// Writes a result that no plan has made.
    pub fn print(&self, rows: Vec<Document>) -> Result<()> {
        let (env, arena) = (self.env, Arena::new());
        let rows =
            Stream::once(env, move |emit| rows.iter().try_for_each(|row| emit(&Row::new(*row, &arena, env.bindings))));
        self.output.write(rows, Arrival::Stored, env).map(drop)
    }
}

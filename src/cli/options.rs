//! The one definition of the commands, from which help, the man page and completions are made.

use super::{map_reduce, pipeline, run};
use crate::inspect;

const USAGE: &str = "dumpq [OPTIONS] PIPELINE [INPUT]...
       dumpq [OPTIONS] -f FILE [INPUT]...
       dumpq COMMAND ...";

const EXAMPLES: &str = r#"Examples:
  dumpq '{$match: {pages: {$gt: 1000}}}' books.bson
  dumpq '{$sortByCount: "$language"}' books.json --format table
  dumpq 'db.orders.find({paid: false}).limit(5)' backup.archive.gz
  dumpq -f nightly.js -d shop -c orders dump/ -o report.csv
  dumpq --arg day=2024-03-01 '{$match: {at: {$gte: ISODate(day)}}}' log.json
  mongodump --archive | dumpq 'db.orders.countDocuments()'
  dumpq ls dump/

Exit status:
  0  success, also with no results or a closed pipe
  1  the data or the run failed
  2  the command or the pipeline is wrong"#;

/// Run MongoDB aggregation pipelines directly on dump files
///
/// dumpq runs MongoDB aggregation pipelines directly on what mongodump and mongoexport write: .bson and JSON files,
/// dump directories and archives, compressed or not. It needs no server, and never changes its input.
#[derive(clap::Parser)]
#[command(
    name = "dumpq",
    version,
    override_usage = USAGE,
    after_help = EXAMPLES,
    max_term_width = 100,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub pipeline: pipeline::Options,
    #[command(flatten)]
    pub run: run::Options,
}

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Inspect(Box<inspect::Command>),
    /// Run a JavaScript map-reduce job on all cores
    MapReduce(Box<map_reduce::Options>),
    /// List the stages and operators, or show one with an example
    Ops {
        /// A stage or operator, with or without its $
        name: Option<String>,
    },
    /// Print a script that completes dumpq's options in a shell
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
}

//! Running a plan on a Spark cluster, with the same documents in the same order as a local run.
//!
//! ```text
//! dumpq (coordinate) ◀─ socket ─▶ driver.py ◀─ Spark ─▶ driver.py's workers ◀─ pipes ─▶ dumpq (task)
//! ```
//!
//! The plan is cut into phases at the stages that need all documents. Each task compiles the same statement and runs
//! one phase on its part of the data. Spark schedules the tasks, keeps and shuffles their blocks, and runs them again
//! when an executor is lost, so a task's output depends on nothing but its order and its input.

mod cluster;
mod coordinate;
mod exchange;
mod job;
mod phase;
mod portion;
mod route;
mod task;
mod wire;

use anyhow::{Context, Result, ensure};

pub use coordinate::Coordinator;
pub use job::Job;
pub use task::{asked_task, run_task};

/// The options that send a run to a cluster.
#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Run on a Spark cluster, such as spark://host:7077, yarn or 'local[4]'
    #[arg(long = "spark", value_name = "MASTER")]
    master: Option<String>,
    /// A setting for Spark, as in spark.executor.cores=4
    #[arg(long = "spark-conf", value_name = "KEY=VALUE", value_parser = setting, requires = "master")]
    settings: Vec<String>,
    /// How much input each Spark task reads [default: 256M]
    #[arg(long = "spark-split", value_name = "SIZE", value_parser = size, requires = "master")]
    split: Option<usize>,
}

fn setting(text: &str) -> Result<String> {
    ensure!(text.starts_with("spark.") && text.contains('='), "expected spark.NAME, then =, then the value");
    Ok(text.to_owned())
}

fn size(text: &str) -> Result<usize> {
    let size = crate::exec::parse_size(text).ok().filter(|size| (1024..=1 << 50).contains(size));
    size.context("expected a size such as 64M or 1G")
}

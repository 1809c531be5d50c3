//! A command as data, from which every task arrives at the coordinator's plan.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::exec::{self, Env};
use crate::input;
use crate::lang::plan::Plan;
use crate::output::Format;
use crate::session::{Options, Session};
use crate::syntax::Statement;
use crate::value::bson;

/// A task's budget unless `--memory` is given. The executor's machine is shared, so its size says little.
const TASK_MEMORY: usize = 512 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// The stages, the collation, the hint and each document of variables, as tagged values in hex.
    statement: String,
    now: i64,
    /// Tasks work there too, so that paths mean the same and show as they were typed.
    directory: OsString,
    inputs: Vec<OsString>,
    input: input::Options,
    exec: exec::Options,
    /// A task that runs again must draw the same lots.
    pub(super) seed: u64,
}

impl Job {
    pub fn new(statement: &Statement, inputs: &[PathBuf], Options { input, exec, .. }: &Options) -> Result<Self> {
        let joined = input.from.iter().filter_map(|from| from.split_once('=')).map(|(_, path)| Path::new(path));
        let implied = inputs.is_empty().then_some(Path::new("-"));
        for path in inputs.iter().map(PathBuf::as_path).chain(implied).chain(joined) {
            let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
            ensure!(!is_private(path), "--spark cannot read {name}: save it to a path that every executor sees");
        }
        let mut values = Vec::new();
        for value in [statement.stages, statement.collation, statement.hint].iter().chain(&statement.variables) {
            bson::write_tagged(*value, &mut values);
        }
        Ok(Self {
            statement: hex::encode(values),
            now: statement.now,
            directory: std::env::current_dir().unwrap_or_default().into(),
            inputs: inputs.iter().map(Into::into).collect(),
            input: input.clone(),
            exec: exec::Options { threads: Some(1), memory: exec.memory.or(Some(TASK_MEMORY)), ..exec.clone() },
            seed: fastrand::u64(..),
        })
    }

    /// The plan in a task, which has one core.
    pub(super) fn plan(&self) -> Result<(&'static mut Plan, Env<'static>)> {
        // Absolute paths do without it, and the others fail by name.
        let _ = std::env::set_current_dir(&self.directory);

        let mut bytes = &*hex::decode(&self.statement)?.leak();
        let [stages, collation, hint] = std::array::from_fn(|_| bson::take_tagged(&mut bytes));
        let variables = std::iter::from_fn(|| (!bytes.is_empty()).then(|| bson::take_tagged(&mut bytes))).collect();
        let statement = Statement { stages, collation, hint, variables, now: self.now, ..Statement::default() };

        let paths: Vec<_> = self.inputs.iter().map(PathBuf::from).collect();
        let options = Options { input: self.input.clone(), exec: self.exec.clone(), ..Options::default() };
        let mut session = Session::open(&paths, options, Format::Json, true)?;
        Ok((session.plan(&statement)?, session.env))
    }
}

/// Whether it is a pipe, or a name for one of this process's descriptors.
fn is_private(path: &Path) -> bool {
    path == "-"
        || ["/dev/stdin", "/dev/fd", "/proc/self"].iter().any(|own| path.starts_with(own))
        || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

//! Running a plan once, on this machine.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::hints::Watch;
use super::{Driver, Session};
use crate::exec::Env;
use crate::lang::plan::Plan;
use crate::output::file::Arrival;

#[derive(Default)]
pub struct Local(Option<Watch>);

impl Driver for Local {
    fn drive(&mut self, plan: &mut Plan, session: &Session) -> Result<u64> {
        let is_piped = plan.collection.is_some() && is_piped(&session.inputs);
        let watch = &*self.0.insert(Watch::new(plan, is_piped));
        session.deliver(plan, if is_piped { Arrival::Piped } else { Arrival::Stored }, |plan| {
            plan.prepare_for_one_run(session.env)?;
            watch.run(plan, session.env)
        })
    }

    fn hint(&self, plan: &Plan, env: Env) {
        self.0.iter().for_each(|watch| watch.report(plan, env));
    }
}

/// Whether any input is a pipe or a device, whose bytes come at another program's pace and only once.
fn is_piped(inputs: &[PathBuf]) -> bool {
    let is_stored = |path: &Path| {
        let stdin = || std::fs::File::from(std::io::stdin().as_fd().try_clone_to_owned()?).metadata();
        (if path == "-" { stdin() } else { path.metadata() }).is_ok_and(|found| found.is_file() || found.is_dir())
    };
    !(inputs.iter().map(PathBuf::as_path)).chain(inputs.is_empty().then_some(Path::new("-"))).all(is_stored)
}

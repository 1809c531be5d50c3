//! Showing a stage its input before it prepares, where that spares it most of another input.

use anyhow::Result;

use super::{Plan, Step, run_steps};
use crate::exec::Env;
use crate::lang::stage::{Changes, Distribution, Flow};
use crate::scan;

impl Plan {
    /// As [`Self::prepare`], for a plan that is then run once, on its input as it is now.
    pub fn prepare_for_one_run(&mut self, env: Env<'static>) -> Result<()> {
        let is_sure = !self.is_sequential && self.early_filter.as_ref().is_none_or(|(filter, _)| !filter.is_unsure());
        for at in 0..self.pipeline.steps.len() {
            let (before, [step, ..]) = self.pipeline.steps.split_at_mut(at) else { break };
            if let Some(collection) = self.collection.as_ref().filter(|_| is_sure && before.iter().all(can_repeat))
                && let Some(spared) = step.stage.spared_by_preview(env)
                && scan::cost(collection, &self.reading, env).is_some_and(|cost| cost <= spared / 4)
                && let Ok(input) = run_steps(before, scan::stream(collection, &self.reading, env), env)
            {
                step.stage.preview(input);
            }
            step.prepare(env)?;
        }
        Ok(())
    }
}

/// Whether it gives the same again, and reads nothing but its input to do so.
fn can_repeat(Step { stage, is_correlated, .. }: &Step) -> bool {
    let is_group = matches!(stage.distribution(), Distribution::Groups(_));
    !is_correlated && (stage.flow() <= Flow::Streaming || stage.changes() == Changes::Nothing || is_group)
}

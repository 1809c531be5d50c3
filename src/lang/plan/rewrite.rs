//! Rewrites that keep a pipeline's result and save work. They may spare a run an error, but never cause one.
//!
//! A rule is a function of the list of steps, and knows the stages only by what they say of themselves.

use super::Step;
use crate::lang::expr::Expr;
use crate::lang::query::Filter;
use crate::lang::stage::select::Match;
use crate::lang::stage::{Distribution, Flow, Order, Stage};
use crate::value::{Needs, SortKey};

/// Applies every rule, and gives what the steps read of their input if `after` is read of their output.
pub fn apply(steps: &mut Vec<Step>, after: Needs) -> Needs {
    select_early(steps);
    absorb_neighbours(steps);
    steps.iter_mut().rfold(Order::AsGiven, |after, step| step.stage.needs_order(after));
    let needs = steps.iter_mut().rfold(after, |after, step| step.stage.needs(after));
    // Last, since it depends on which accumulators are read. What the steps read stays the same.
    replace_sorts(steps);
    needs
}

/// Moves slices, and each part of a filter, ahead of the steps that would only work on what they drop.
fn select_early(steps: &mut Vec<Step>) {
    for step in std::mem::take(steps) {
        if let Some(filter) = step.stage.filter() {
            for part in filter.parts() {
                let earliest = earliest_place(steps, |stage| may_overtake(&part, stage));
                // Filters that end up side by side stay in the order written.
                let filters = steps[earliest..].iter().take_while(|step| step.stage.filter().is_some()).count();
                let (written, stage) = (step.written.clone(), Box::new(Match(part)));
                steps.insert(earliest + filters, Step { written, stage, ..step });
            }
        } else if step.stage.slice().is_some() {
            steps.insert(earliest_place(steps, |stage| stage.flow() == Flow::OneToOne), step);
        } else {
            steps.push(step);
        }
    }
}

/// Where a step ends up that starts behind `steps` and overtakes all that it can.
fn earliest_place(steps: &[Step], can_overtake: impl Fn(&dyn Stage) -> bool) -> usize {
    steps.len() - steps.iter().rev().take_while(|step| can_overtake(&*step.stage)).count()
}

fn may_overtake(part: &Filter, stage: &dyn Stage) -> bool {
    let paths = part.paths().unwrap_or_default();
    let finds_the_same = stage.filter().is_some() || paths.iter().all(|path| stage.preserves(path));
    // What drops documents may be guarding a part that can fail.
    let drops_none = stage.flow() == Flow::OneToOne || whole_sort(stage).is_some();
    !paths.is_empty() && finds_the_same && (drops_none || !part.uses(&Expr::can_fail))
}

fn whole_sort(stage: &dyn Stage) -> Option<&SortKey> {
    if let Distribution::Sorted { key, limit: None } = stage.distribution() { Some(key) } else { None }
}

/// Lets each stage take over the work of the next.
fn absorb_neighbours(steps: &mut Vec<Step>) {
    steps.dedup_by(|next, step| {
        let is_absorbed = step.stage.absorb(&*next.stage);
        if is_absorbed {
            step.written.append(&mut next.written);
        }
        is_absorbed
    });
}

/// Lets each stage that needs little of the sort before it do without it.
fn replace_sorts(steps: &mut Vec<Step>) {
    for mut step in std::mem::take(steps) {
        let mut following = Vec::new();
        if let Some(sort) = steps.last()
            && let Some(stages) = whole_sort(&*sort.stage).and_then(|key| step.stage.replace_sort(key, sort.label))
        {
            following.extend(stages.into_iter().map(|stage| Step::implied(step.label, stage)));
            step.written.splice(..0, steps.pop().into_iter().flat_map(|sort| sort.written));
        }
        steps.push(step);
        steps.append(&mut following);
    }
}

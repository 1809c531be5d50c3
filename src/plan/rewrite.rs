//! Rewrites that keep a pipeline's result and save work. They may spare a run an error, but never cause one.

use super::pipeline::Step;
use crate::expr::Expr;
use crate::query::Filter;
use crate::stage::group::{Group, Order};
use crate::stage::select::{Match, Slice};
use crate::stage::sort::Sort;
use crate::stage::{Flow, Stage};

pub fn apply(steps: &mut Vec<Step>) {
    let written = std::mem::take(steps);
    for step in written {
        if step.stage.downcast::<Match>().is_some() {
            filter_early(steps, step);
        } else if step.stage.downcast::<Slice>().is_some() {
            slice_early(steps, step);
        } else {
            steps.push(step);
        }
    }
    absorb_neighbours(steps);
    leave_groups_unordered(steps);
}

/// Adds a `$match`, each part of it as far up as gives the same result.
fn filter_early(steps: &mut Vec<Step>, mut step: Step) {
    let Some(Match(filter)) = step.stage.downcast_mut() else { return };
    // A part that can fail must not overtake what may be guarding it.
    let mut guarded_until = 0;
    for part in std::mem::take(filter).into_conjuncts() {
        let (paths, can_fail) = (part.paths().unwrap_or_default(), part.uses(&Expr::can_fail));
        let can_pass = |stage: &dyn Stage| match stage.downcast::<Match>() {
            Some(_) => !can_fail && !paths.is_empty(),
            None => {
                let drops_none = stage.flow() == Flow::OneToOne || stage.downcast::<Sort>().is_some();
                (drops_none || !can_fail) && !paths.is_empty() && paths.iter().all(|path| stage.preserves(path))
            }
        };
        let mut at = steps.iter().rposition(|step| !can_pass(&*step.stage)).map_or(0, |stuck| stuck + 1);
        at = if can_fail { at.max(guarded_until) } else { at };
        at += steps[at..].iter().take_while(|step| step.stage.downcast::<Match>().is_some()).count();
        guarded_until = (at + 1).max(guarded_until + usize::from(at < guarded_until));
        let stage = Box::new(Match(part));
        steps.insert(at, Step { written: step.written.clone(), stage, ..step });
    }
}

/// Adds a `$skip` or `$limit` ahead of the stages that would only reshape what it drops.
fn slice_early(steps: &mut Vec<Step>, step: Step) {
    let at = steps.iter().rposition(|step| step.stage.flow() != Flow::OneToOne).map_or(0, |stuck| stuck + 1);
    steps.insert(at, step);
}

/// Lets each stage take over the work of the next.
fn absorb_neighbours(steps: &mut Vec<Step>) {
    steps.dedup_by(|next, step| {
        let is_absorbed = step.stage.absorb(&mut *next.stage);
        if is_absorbed {
            step.written.append(&mut next.written);
        }
        is_absorbed
    });
}

/// Groups need not be put in the order in which they were first seen if they are only counted, or sorted anyway.
fn leave_groups_unordered(steps: &mut [Step]) {
    let mut needed = Order::FirstSeen;
    for Step { stage, .. } in steps.iter_mut().rev() {
        let is_sort = stage.downcast::<Sort>().is_some();
        let passes_rows_on = stage.flow() == Flow::OneToOne || stage.downcast::<Match>().is_some();
        needed = match stage.downcast_mut::<Group>() {
            Some(group) => {
                group.order = needed;
                if group.only_counts() { Order::Unneeded } else { Order::FirstSeen }
            }
            None if is_sort => Order::ForTies,
            None if passes_rows_on => needed,
            None => Order::FirstSeen,
        };
    }
}

/// Lets each group that needs no more of a sort than its ends do without it. What the steps read stays the same.
pub fn spare_sorts(steps: &mut Vec<Step>) {
    for at in (1..steps.len()).rev() {
        let [sort, step] = &mut steps[at - 1..=at] else { continue };
        if let Some(Sort { key, limit: None }) = sort.stage.downcast()
            && let Some(group) = step.stage.downcast_mut::<Group>().filter(|group| group.takes_only_ends())
        {
            let following = if group.only_counts() { Vec::new() } else { group.take_over(key, sort.label) };
            step.written.splice(..0, std::mem::take(&mut sort.written));
            let label = step.label;
            steps.splice(at + 1..at + 1, following.into_iter().map(|stage| Step::implied(label, stage)));
            steps.remove(at - 1);
        }
    }
}

/// Takes the leading `$match` out of `steps`, for the scanner to apply.
pub fn take_leading_filter(steps: &mut Vec<Step>) -> Option<(Filter, &'static str)> {
    let Match(filter) = steps.first_mut()?.stage.downcast_mut()?;
    Some((std::mem::take(filter), steps.remove(0).label))
}

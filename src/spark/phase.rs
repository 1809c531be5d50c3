//! Cutting a pipeline into the phases that tasks run, and the rest, which the coordinator does.

use std::ops::Range;

use crate::lang::plan::Step;
use crate::lang::stage::{Distribution, Flow, Order};

/// Up to this limit, it is cheaper to gather every task's leaders than to sort across the cluster.
const MOST_LEADERS: u64 = 100_000;

/// Streaming steps between two exchanges. The first phase reads the input.
pub struct Phase {
    pub steps: Range<usize>,
    /// What becomes of its documents, for the step at `steps.end`.
    pub exchange: Exchange,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exchange {
    /// Partial states, by the hash of their key.
    Groups,
    /// Finished groups, by where each was first seen.
    FirstSeen,
    /// Documents, by ranges of their sort key.
    Sort,
    /// Documents, by ranges of their partition key.
    Window,
    /// Documents, to the coordinator.
    Gather,
}

impl Exchange {
    fn before(step: &Step) -> Self {
        match step.stage.distribution() {
            Distribution::Groups(_) => Self::Groups,
            Distribution::Sorted { limit, .. } if limit.is_none_or(|limit| limit > MOST_LEADERS) => Self::Sort,
            Distribution::Partitions(_) => Self::Window,
            Distribution::Sorted { .. } | Distribution::Prefix { .. } | Distribution::Whole => Self::Gather,
        }
    }
}

impl Phase {
    /// The last of them, and no other, ends in a gather.
    pub fn cut(steps: &[Step]) -> Vec<Self> {
        let (mut phases, mut start) = (Vec::new(), 0);
        for end in (0..=steps.len()).filter(|at| steps.get(*at).is_none_or(|it| it.stage.flow() > Flow::Streaming)) {
            let exchange = steps.get(end).map_or(Exchange::Gather, Exchange::before);
            start = phases.push_mut(Self { steps: start..end, exchange }).next_step();
            if exchange == Exchange::Gather {
                break;
            }
            // The positions that groups carry into a sort, for its ties, do not cross an exchange.
            if matches!(steps[end].stage.distribution(), Distribution::Groups(group) if group.order != Order::Unneeded)
            {
                phases.push(Self { steps: start..start, exchange: Exchange::FirstSeen });
            }
        }
        phases
    }

    /// The first step that is left once the exchange has been received.
    pub fn next_step(&self) -> usize {
        self.steps.end + usize::from(matches!(self.exchange, Exchange::Groups | Exchange::Sort))
    }

    /// How many of a task's documents can matter after a gather, once `step` has put them in order if it sorts.
    pub fn most_gathered(step: &Step) -> Option<u64> {
        match step.stage.distribution() {
            Distribution::Sorted { limit, .. } | Distribution::Prefix { limit } => limit,
            _ => None,
        }
    }
}

/// Which part runs where, a line each.
pub fn explain(steps: &[Step]) -> Vec<String> {
    let labels = |steps: &[Step]| {
        let mut labels: Vec<_> = steps.iter().map(|step| format!("    {}", step.label)).collect();
        labels.dedup();
        labels
    };
    let (mut lines, mut receive, mut rest) = (Vec::new(), Some("read a part of the input".to_owned()), 0);
    for (at, phase) in Phase::cut(steps).iter().enumerate() {
        lines.push(format!("phase {}, on the executors:", at + 1));
        lines.extend(receive.take().map(|text| format!("    {text}")));
        lines.extend(labels(&steps[phase.steps.clone()]));
        let step = steps.get(phase.steps.end);
        let label = step.map_or("", |step| step.label);
        let send;
        (send, receive) = match phase.exchange {
            Exchange::Groups => {
                (format!("start {label}, and shuffle its states by key hash"), Some(format!("finish {label}")))
            }
            Exchange::FirstSeen => {
                ("shuffle the groups by where each was first seen".to_owned(), Some("put them in order".to_owned()))
            }
            Exchange::Sort => (format!("shuffle by key range for {label}"), Some(label.to_owned())),
            Exchange::Window => (format!("shuffle by partition for {label}"), None),
            Exchange::Gather => match step.and_then(Phase::most_gathered) {
                Some(most) => (format!("send back the first {most} for {label}"), None),
                None => ("send back every document".to_owned(), None),
            },
        };
        lines.push(format!("    {send}"));
        rest = phase.next_step();
    }
    lines.push("here, after a gather:".to_owned());
    lines.extend(labels(&steps[rest..]));
    lines.push("    write the results".to_owned());
    lines
}

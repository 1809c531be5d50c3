//! Faults that show only once an input has been read: a wrong checksum at its end, or a change to its file.
//!
//! Readers note them here as they are dropped, and every drain ends by asking. So they come before a file is put in place.

use std::sync::Mutex;

use anyhow::{Error, Result};

use crate::base::error::{Enough, blame};
use crate::base::lock;

/// How far an input is read on for its checksum, once no more of its documents are wanted.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Diligence {
    None,
    #[default]
    IfNear,
    ToTheEnd,
}

#[derive(Default)]
pub struct Audit(Mutex<State>);

#[derive(Default)]
struct State {
    diligence: Diligence,
    has_failed: bool,
    damage: Option<Error>,
    change: Option<Error>,
}

impl Audit {
    pub fn set_diligence(&self, diligence: Diligence) {
        lock(&self.0).diligence = diligence;
    }

    pub fn diligence(&self) -> Diligence {
        let state = lock(&self.0);
        if state.has_failed { Diligence::None } else { state.diligence }
    }

    /// Damage to an input as a whole, which counts even if it lies past a `$limit`.
    pub fn note_damage(&self, error: Error) {
        lock(&self.0).damage.get_or_insert(error);
    }

    /// A file has changed, which may well be the cause of any other error.
    pub fn note_change(&self, error: Error) {
        lock(&self.0).change.get_or_insert(error);
    }

    /// Spares the inputs of a run that has failed anyway.
    pub(super) fn note_failure(&self, error: &Error) {
        lock(&self.0).has_failed |= !error.is::<Enough>();
    }

    /// The outcome of some work whose streams have been dropped, with what was noted meanwhile.
    pub fn conclude<T>(&self, outcome: Result<T>) -> Result<T> {
        let state = &mut *lock(&self.0);
        state.has_failed = false;
        let has_own_fault = outcome.as_ref().is_err_and(|error| !error.is::<Enough>());
        let damage = state.damage.take().filter(|_| !has_own_fault);
        state.change.take().or(damage).map_or(outcome, |error| Err(blame(error, "")))
    }
}

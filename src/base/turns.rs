//! Letting work that runs in parallel take one step in order.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::lock;

/// Numbered turns, of which one is due at a time.
#[derive(Default)]
pub struct Turns {
    due: Mutex<Due>,
    moved: Condvar,
}

#[derive(Default)]
struct Due {
    number: u64,
    is_called_off: bool,
}

impl Turns {
    pub fn starting_at(number: u64) -> Self {
        Self { due: Mutex::new(Due { number, is_called_off: false }), moved: Condvar::new() }
    }

    /// The number that is due, unless the turns were called off.
    pub fn due(&self) -> Option<u64> {
        let due = lock(&self.due);
        (!due.is_called_off).then_some(due.number)
    }

    /// Waits until the turns before `number` have ended. False if they were called off.
    pub fn wait_for(&self, number: u64) -> bool {
        let due = self.moved.wait_while(lock(&self.due), |due| !due.is_called_off && due.number < number);
        !due.unwrap_or_else(PoisonError::into_inner).is_called_off
    }

    /// Ends the turn that is due.
    pub fn end(&self) {
        lock(&self.due).number += 1;
        self.moved.notify_all();
    }

    /// Sends away all who wait, now or later.
    pub fn call_off(&self) {
        lock(&self.due).is_called_off = true;
        self.moved.notify_all();
    }
}

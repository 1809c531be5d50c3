//! What every layer may use, and what knows nothing of documents.

pub mod bytes;
pub mod error;
mod shortlist;
pub mod slots;
pub mod terminal;
mod turns;
pub mod vector;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use shortlist::Shortlist;
pub use turns::Turns;

/// A panic ends the process, so a poisoned lock needs no handling.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

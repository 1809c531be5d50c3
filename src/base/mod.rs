//! What every layer may use, and what knows nothing of documents.

mod turns;

pub use turns::Turns;

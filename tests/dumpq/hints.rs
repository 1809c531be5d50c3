//! Hints after a `$match` that passed nothing.

//! Stages and operators that only a running server can answer.

/// The rest of a sentence that starts with `name`: why it cannot work on a dump, and what does.
pub fn reason(_name: &[u8]) -> Option<&'static str> {
    None
}

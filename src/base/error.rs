//! Marks on an [`anyhow::Error`] that decide its exit code and where its caret goes.
//!
//! A mark is a context that prints as nothing, so [`message`] is the way to show an error.

use anyhow::{Error, Result};
use bstr::ByteSlice;

/// The command or the pipeline is wrong, rather than the data or the run.
#[derive(Debug)]
pub struct Usage;

/// The address of the name or string in the parsed pipeline that an error is about.
#[derive(Debug)]
pub struct At(pub usize);

/// Not a fault: the consumer of a stream wants no more of it.
#[derive(Debug)]
pub struct Enough;

/// The text is past a limit, so reading it another way is no use.
#[derive(Debug)]
pub struct PastLimit;

/// Makes marks of some types.
macro_rules! print_nothing {
    ($($mark:ty),*) => {$(
        impl std::fmt::Display for $mark {
            fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
                Ok(())
            }
        }

        impl std::error::Error for $mark {}
    )*};
}
pub(crate) use print_nothing;

print_nothing!(Usage, At, Enough, PastLimit);

pub trait Mark<T> {
    /// Blames the command line, for exit code 2.
    fn usage(self) -> Result<T>;

    /// Puts the caret under `text`, a name or string of the parsed pipeline. The innermost call wins.
    fn at(self, text: &[u8]) -> Result<T>;
}

impl<T, E: Into<Error>> Mark<T> for Result<T, E> {
    fn usage(self) -> Result<T> {
        self.map_err(|error| error.into().context(Usage))
    }

    fn at(self, text: &[u8]) -> Result<T> {
        self.map_err(|error| match error.into() {
            error if error.is::<At>() => error,
            error => error.context(At(text.as_ptr().addr())),
        })
    }
}

/// The whole error on one line, from its place down to its cause.
pub fn message(error: &Error) -> String {
    let parts: Vec<_> = error.chain().map(ToString::to_string).filter(|part| !part.is_empty()).collect();
    parts.join(": ")
}

/// The known name that `name` is most likely a slip for.
pub fn nearest<'k>(name: &[u8], known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let name = name.to_str_lossy().to_lowercase();
    let distance = |other: &str| strsim::damerau_levenshtein(&name, &other.to_lowercase());
    let (best, distance) = known.into_iter().map(|other| (other, distance(other))).min_by_key(|pair| pair.1)?;
    (distance <= (name.len() / 3).clamp(1, 3)).then_some(best)
}

/// `; did you mean NAME?`, or nothing if no known name is near.
pub fn suggestion<'k>(name: &[u8], known: impl IntoIterator<Item = &'k str>) -> String {
    nearest(name, known).map(|near| format!("; did you mean {near}?")).unwrap_or_default()
}

/// The stage, or else the operator, in which an error arose.
#[derive(Debug)]
struct Culprit<const IS_STAGE: bool>(&'static str);

impl<const IS_STAGE: bool> std::fmt::Display for Culprit<IS_STAGE> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

/// Names the stage. Those that the error passes through afterwards add nothing, so the empty label keeps all out.
#[cold]
pub fn blame(error: Error, label: &'static str) -> Error {
    if error.is::<Culprit<true>>() { error } else { error.context(Culprit::<true>(label)) }
}

/// Names `operator`, unless one inside it is named already.
#[cold]
pub fn blame_operator(error: Error, operator: &'static str) -> Error {
    if operator.is_empty() || error.is::<Culprit<false>>() { error } else { error.context(Culprit::<false>(operator)) }
}

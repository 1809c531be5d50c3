//! What a filter demands of a document, as far as an index can tell that no document of a block has it.

use std::cmp::Ordering;

use anyhow::Result;

use super::bounds::{ANY, ARRAY, Bounds, Kinds, MISSING, NULL, REGEX, TEXT, is_collated, kind};
use super::format::Mask;
use super::select::Opened;
use super::{is_tracked, values};
use crate::value::{Collation, Path, Spec, Value, compare};

pub enum Sieve {
    All(Vec<Sieve>),
    Any(Vec<Sieve>),
    /// Some value that the path reaches passes the test.
    Test(String, Test),
}

pub struct Test {
    /// Any value of these kinds may pass.
    kinds: Kinds,
    /// What else may.
    rest: Rest,
}

enum Rest {
    Nothing,
    /// In order, with their kinds, and their hashes in order.
    OneOf(Vec<Spec>, Kinds, Vec<u64>),
    /// The values of its kind on one side of a constant, and perhaps the constant itself.
    Beyond(Spec, Ordering, bool),
    Prefix(Vec<u8>),
}

impl Sieve {
    pub const OPEN: Self = Self::All(Vec::new());

    pub fn test(path: &Path, test: Test) -> Self {
        let is_known = !path.0.is_empty() && path.0.iter().all(|name| is_tracked(name));
        if is_known { Self::Test(path.to_string(), test) } else { Self::OPEN }
    }

    /// Whether it lets every block through, whatever an index says.
    pub fn is_open(&self) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(Self::is_open),
            Self::Any(parts) => parts.iter().any(Self::is_open),
            Self::Test(..) => false,
        }
    }

    /// Those `among` the blocks of `section` that may have a document which passes.
    pub(super) fn sift(&self, section: &mut Opened, among: Mask) -> Result<Mask> {
        match self {
            _ if among == 0 => Ok(0),
            Self::All(parts) => parts.iter().try_fold(among, |left, part| part.sift(section, left)),
            Self::Any(parts) => parts.iter().try_fold(0, |kept, part| Ok(kept | part.sift(section, among & !kept)?)),
            Self::Test(path, Test { kinds, rest }) => {
                let column = section.column(path)?;
                let those = |test: &dyn Fn(&Bounds) -> bool| {
                    among & column.iter().rfold(0, |mask: Mask, bounds| mask << 1 | Mask::from(test(bounds)))
                };
                let (by_kind, by_range) = (those(&|it| it.kinds & kinds != 0), those(&|it| rest.may_lie_in(it)));
                Ok(match rest {
                    Rest::OneOf(.., hashes) if by_range != 0 => by_kind | by_range & section.search(path, hashes)?,
                    _ => by_kind | by_range,
                })
            }
        }
    }
}

impl Test {
    pub fn exists(is_there: bool) -> Self {
        Self { kinds: if is_there { ANY & !MISSING } else { MISSING }, rest: Rest::Nothing }
    }

    /// Equality with any of `constants`, where null stands for a missing value too.
    pub fn one_of(constants: &[Spec], collation: Collation) -> Self {
        let is_loose = |constant: &Spec| kind(*constant) & (NULL | ARRAY) != 0 || is_collated(*constant, collation);
        let (loose, mut exact): (Vec<Spec>, Vec<Spec>) = constants.iter().copied().partition(is_loose);
        let kinds_of = |values: &[Spec]| values.iter().fold(0, |kinds, value| kinds | kinds_like(*value));
        let mut room = Vec::new();
        let mut hashes = Vec::from_iter(exact.iter().map(|constant| values::hash(*constant, &mut room)));
        hashes.sort_unstable();
        exact.sort_by(|a, b| compare(*a, *b, Collation::BINARY));
        let exact_kinds = kinds_of(&exact);
        Self { kinds: kinds_of(&loose), rest: Rest::OneOf(exact, exact_kinds, hashes) }
    }

    /// A value of the kind of `constant` that is on its `side`, or equal to it if that `is_included`.
    pub fn beyond(constant: Spec, side: Ordering, is_included: bool, collation: Collation) -> Self {
        let kinds = match constant {
            // Every type is comparable with the two ends of the order.
            Value::MinKey | Value::MaxKey => ANY,
            _ if constant.is_nullish() || is_collated(constant, collation) => kinds_like(constant),
            _ => return Self { kinds: 0, rest: Rest::Beyond(constant, side, is_included) },
        };
        Self { kinds, rest: Rest::Nothing }
    }

    /// A string that begins with `start`, or a stored regular expression.
    pub fn prefix(start: Vec<u8>) -> Self {
        Self { kinds: REGEX, rest: Rest::Prefix(start) }
    }
}

fn kinds_like(constant: Spec) -> Kinds {
    if matches!(constant, Value::Null) { NULL | MISSING } else { kind(constant) }
}

impl Rest {
    fn may_lie_in(&self, bounds: &Bounds) -> bool {
        let order = |a, b| compare(a, b, Collation::BINARY);
        let meets = |of: Kinds, test: &dyn Fn(Value, Value) -> bool| {
            bounds.kinds & of != 0 && bounds.range(of).is_none_or(|(least, most)| test(least, most))
        };
        match self {
            Self::Nothing => false,
            Self::OneOf(constants, kinds, _) => {
                bounds.unbounded() & kinds != 0
                    || bounds.ranges.iter().any(|(least, most)| {
                        let next = constants.get(constants.partition_point(|it| order(*it, *least).is_lt()));
                        next.is_some_and(|next| order(*next, *most).is_le())
                    })
            }
            Self::Beyond(constant, side, is_included) => meets(kind(*constant), &|least, most| {
                let found = compare(if side.is_lt() { least } else { most }, *constant, Collation::BINARY);
                found == *side || found.is_eq() && *is_included
            }),
            Self::Prefix(start) => meets(TEXT, &|least, most| match (least.as_bytes(), most.as_bytes()) {
                (Some(least), Some(most)) => most >= &start[..] && (least <= &start[..] || least.starts_with(start)),
                _ => true,
            }),
        }
    }
}

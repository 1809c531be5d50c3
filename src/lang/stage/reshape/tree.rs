//! The tree of field names behind every projection, applied in one pass over each level of a document.
//!
//! Fields that pass through keep their order, and new ones follow in the order written. An array on the way is
//! entered, at any depth.

use anyhow::{Result, bail};
use hashbrown::HashMap;

use crate::base::bytes::same_name;
use crate::lang::expr::Expr;
use crate::lang::plan::Site;
use crate::value::{Arena, ArenaVec, Builder, Document, Field, Needs, Path, Row, Value, View};

/// Up to this many names, comparing each beats hashing.
const FEW: usize = 12;

type Fields<'a> = Builder<'a, Field<'a>>;

// A tag of its own is quicker to test than one hidden in a field.
#[repr(u8)]
pub enum Action {
    Keep,
    Drop,
    Compute(Expr),
    Enter(Tree),
}

#[derive(Default)]
pub struct Tree {
    entries: Vec<(&'static [u8], Action)>,
    places: HashMap<&'static [u8], usize>,
    /// Fields that it does not name are dropped.
    is_inclusion: bool,
    /// Something is computed at or below this level, so whatever stands here becomes a document.
    computes: bool,
    /// The names and places of the entries that a field of the input can matter to.
    watched: Vec<(&'static [u8], usize)>,
    /// A field that ends up missing holds its place.
    leaves_gaps: bool,
}

impl Tree {
    pub fn new(is_inclusion: bool) -> Self {
        Self { is_inclusion, ..Self::default() }
    }

    /// Refuses a path that lies within an earlier one, or holds it.
    pub fn insert(&mut self, path: &Path, action: Action) -> Result<()> {
        let mut tree = self;
        let computes = action.computes();
        let Some((last, parents)) = path.0.split_last() else { bail!("a field path cannot be empty") };
        for name in parents {
            tree.computes |= computes;
            let at = tree.find(name).unwrap_or_else(|| tree.push(name, Action::Enter(Self::new(tree.is_inclusion))));
            let Action::Enter(inner) = &mut tree.entries[at].1 else { bail!("{path} lies within an earlier field") };
            tree = inner;
        }
        if tree.find(last).is_some() {
            bail!("{path} is given twice, or holds an earlier field");
        }
        tree.computes |= computes;
        tree.push(last, action);
        Ok(())
    }

    /// MongoDB leaves none where it only cuts fields out of a document as stored.
    pub fn with_gaps(mut self, place: &Site) -> Self {
        if self.computes || !place.sees_stored {
            self.leave_gaps();
        }
        self
    }

    fn leave_gaps(&mut self) {
        self.leaves_gaps = true;
        for (_, action) in &mut self.entries {
            if let Action::Enter(inner) = action {
                inner.leave_gaps();
            }
        }
    }

    fn push(&mut self, name: &'static [u8], action: Action) -> usize {
        // An inclusion puts what it computes at the end, even if the input has a field of that name.
        if !self.is_inclusion || !matches!(action, Action::Compute(_)) {
            self.watched.push((name, self.entries.len()));
        }
        self.places.insert(name, self.entries.len());
        self.entries.push((name, action));
        self.entries.len() - 1
    }

    fn find(&self, name: &[u8]) -> Option<usize> {
        self.places.get(name).copied()
    }

    #[inline(always)]
    fn find_watched(&self, name: &[u8]) -> Option<usize> {
        match self.watched.len() {
            ..=FEW => self.watched.iter().find(|(other, _)| same_name(other, name)).map(|(_, at)| *at),
            _ => self.find(name),
        }
    }

    /// Expressions read `row`, whatever the level of `input`.
    pub fn apply<'a>(&self, input: Document<'a>, row: &Row<'a>) -> Result<Document<'a>> {
        let mut few = [false; 32];
        let seen = few.get_mut(..self.entries.len());
        let seen = seen.unwrap_or_else(|| row.arena.alloc_slice_fill_copy(self.entries.len(), false));
        let others = if self.is_inclusion { 0 } else { input.iter().size_hint().1.unwrap_or(16) };
        let mut output = Builder::new(others + self.entries.len(), row.arena);
        match input.view() {
            _ if self.is_inclusion && self.watched.is_empty() => {}
            View::Built(fields) => fields.iter().try_for_each(|field| self.pass(field, seen, &mut output, row))?,
            View::Raw(_) => input.iter().try_for_each(|field| self.pass(&field, seen, &mut output, row))?,
        }
        if self.computes {
            for ((name, action), seen) in self.entries.iter().zip(seen) {
                match action {
                    Action::Compute(expr) if !*seen && self.leaves_gaps => {
                        expr.put(row, &mut output.push(Field { name, value: Value::Missing }).value)?;
                    }
                    Action::Compute(expr) if !*seen => self.put(name, &expr.eval(row)?, &mut output),
                    // Even a level that is only included then leaves a gap.
                    Action::Enter(tree) if !*seen => self.put(name, &tree.enter(Value::Missing, row)?, &mut output),
                    _ => {}
                }
            }
        }
        Ok(Document::new(output.finish()))
    }

    /// Deals with one field of the input.
    #[inline(always)]
    fn pass<'a>(&self, field: &Field<'a>, seen: &mut [bool], output: &mut Fields<'a>, row: &Row<'a>) -> Result<()> {
        let Field { name, value } = field;
        match self.find_watched(name).map(|at| (&self.entries[at].1, &mut seen[at])) {
            Some((Action::Drop, _)) => self.put(name, &Value::Missing, output),
            Some((Action::Compute(_), _)) if self.is_inclusion => {}
            // An inclusion carries no gap over.
            Some(_) if self.is_inclusion && value.is_missing() => {}
            Some((action, seen @ false)) => {
                *seen = true;
                match action {
                    Action::Keep => self.put(name, value, output),
                    _ => self.put(name, &action.replace(*value, row)?, output),
                }
            }
            _ if self.is_inclusion => {}
            _ => self.put(name, value, output),
        }
        Ok(())
    }

    #[inline(always)]
    fn put<'a>(&self, name: &'a [u8], value: &Value<'a>, output: &mut Fields<'a>) {
        if self.leaves_gaps || !value.is_missing() {
            output.push(Field { name, value: *value });
        }
    }

    fn enter<'a>(&self, value: Value<'a>, row: &Row<'a>) -> Result<Value<'a>> {
        match value {
            Value::Document(document) => self.apply(document, row).map(Value::from),
            Value::Array(array) => {
                let mut items = ArenaVec::with_capacity_in(array.len(), row.arena);
                for item in array {
                    items.extend(Some(self.enter(item, row)?).filter(|item| !item.is_missing()));
                }
                Ok(items.into())
            }
            _ if self.computes => self.apply(Document::EMPTY, row).map(Value::from),
            _ if self.is_inclusion => Ok(Value::Missing),
            _ => Ok(value),
        }
    }

    /// Forgets the entries that nothing reads `after` it, and gives what it needs of the value that it is applied to.
    /// What its expressions need of the whole document is added to `read`.
    pub fn narrow(&mut self, after: &Needs, read: &mut Needs) -> Needs {
        let mut needs = if self.is_inclusion { Needs::default() } else { after.clone() };
        let nothing = Needs::default();
        self.places.clear();
        self.watched.clear();
        for (name, mut action) in std::mem::take(&mut self.entries) {
            let wanted = after.under(&[name]);
            if wanted.is_none() && !action.can_fail() {
                continue;
            }
            let inner = wanted.unwrap_or(&nothing);
            let passed = match &mut action {
                Action::Keep => Some(inner.clone()),
                // A gap holds the field's place.
                Action::Drop => self.leaves_gaps.then(Needs::default),
                Action::Enter(tree) => Some(tree.narrow(inner, read)),
                Action::Compute(expr) => {
                    expr.add_needs_for(inner, read);
                    // The old field lends its place to the new one.
                    (!self.is_inclusion && wanted.is_some()).then(Needs::default)
                }
            };
            needs.remove(&[name]);
            passed.into_iter().for_each(|passed| needs.add_under(&[name], passed));
            self.push(name, action);
        }
        needs
    }

    pub fn only_drops(&self) -> bool {
        !self.is_inclusion && !self.computes
    }

    /// Whether a query finds the same at `path` before and after.
    pub fn preserves(&self, path: &[&[u8]]) -> bool {
        let [name, rest @ ..] = path else { return false };
        match self.find(name).map(|at| &self.entries[at].1) {
            None => !self.is_inclusion,
            Some(Action::Keep) => true,
            // Including or computing changes the scalars in an array, and a name of digits may be a place in one.
            Some(Action::Enter(tree)) if !tree.is_inclusion && !tree.computes => {
                rest.first().is_some_and(|name| !name.iter().all(u8::is_ascii_digit)) && tree.preserves(rest)
            }
            Some(_) => false,
        }
    }
}

impl Action {
    #[inline(never)]
    fn replace<'a>(&self, value: Value<'a>, row: &Row<'a>) -> Result<Value<'a>> {
        match self {
            Self::Keep => Ok(value),
            Self::Drop => Ok(Value::Missing),
            Self::Compute(expr) => expr.eval(row),
            Self::Enter(tree) => tree.enter(value, row),
        }
    }

    fn computes(&self) -> bool {
        matches!(self, Self::Compute(_) | Self::Enter(Tree { computes: true, .. }))
    }

    fn can_fail(&self) -> bool {
        match self {
            Self::Keep | Self::Drop => false,
            Self::Compute(expr) => expr.can_fail(),
            Self::Enter(tree) => tree.entries.iter().any(|(_, action)| action.can_fail()),
        }
    }
}

/// A copy of `document` with `value` at `path`, as `$addFields` sets it: in each item of an array on the way.
pub fn set_path<'a>(document: Document<'a>, path: &Path, value: Value<'a>, arena: &'a Arena) -> Document<'a> {
    set_within(document, &path.0, value, arena)
}

pub fn set_within<'a>(document: Document<'a>, names: &[&'a [u8]], value: Value<'a>, arena: &'a Arena) -> Document<'a> {
    match names {
        [] => document,
        [name] => document.with(name, value, arena),
        [name, rest @ ..] => document.with(name, set_in_each(document.get(name), rest, value, arena), arena),
    }
}

fn set_in_each<'a>(old: Value<'a>, names: &[&'a [u8]], value: Value<'a>, arena: &'a Arena) -> Value<'a> {
    match old {
        Value::Array(items) => Value::array(items.iter().map(|item| set_in_each(item, names, value, arena)), arena),
        _ => set_within(old.as_document().unwrap_or(Document::EMPTY), names, value, arena).into(),
    }
}

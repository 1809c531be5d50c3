//! From the specification of a projection to its [`Tree`].

use anyhow::{Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use super::tree::{Action, Tree};
use crate::base::error::Mark;
use crate::lang::plan::Compiler;
use crate::value::{Field, MAX_DEPTH, Path, Spec, Value};

/// One field of a specification, however it was nested.
pub struct Leaf {
    /// The innermost name as written, for the caret.
    pub written: &'static [u8],
    pub path: Path,
    /// The path was followed by `.$`.
    pub is_positional: bool,
    pub value: Spec,
}

impl Leaf {
    /// Whether a number or a boolean asks to keep the field.
    pub fn flag(&self) -> Option<bool> {
        (self.value.is_number() || matches!(self.value, Value::Bool(_))).then(|| self.value.is_true())
    }

    /// The argument, if the value is `{name: argument}`.
    pub fn operator(&self, name: &str) -> Option<Spec> {
        let mut fields = self.value.as_document()?.iter();
        fields.next().filter(|first| first.name == name.as_bytes() && fields.next().is_none()).map(Value::from)
    }

    pub fn action(&self, c: &mut Compiler) -> Result<Action> {
        match self.flag() {
            Some(true) => Ok(Action::Keep),
            Some(false) => Ok(Action::Drop),
            None => c.expr(self.value).map(Action::Compute),
        }
    }

    fn is_id(&self) -> bool {
        self.path.0 == [b"_id"]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    AddFields,
    Project,
    Find,
}

pub fn leaves(spec: Spec, dialect: Dialect) -> Result<Vec<Leaf>> {
    let document = spec.as_document().ok_or_else(|| spec.expected("a document of fields"))?;
    let mut leaves = Vec::new();
    document.iter().try_for_each(|field| flatten(field, &[], dialect, &mut leaves).at(field.name))?;
    Ok(leaves)
}

fn flatten(field: Field<'static>, parents: &[&'static [u8]], dialect: Dialect, leaves: &mut Vec<Leaf>) -> Result<()> {
    let Field { name: written, value } = field;
    let before_dollar = written.strip_suffix(b".$");
    let is_positional = before_dollar.is_some();
    ensure!(!is_positional || dialect == Dialect::Find, "the positional {:?} works only in find", written.as_bstr());
    let names = Path::parse(before_dollar.unwrap_or(written))?.0;
    if dialect == Dialect::AddFields && !parents.is_empty() {
        let is_plain = names.len() == 1 && !written.starts_with(b"$");
        ensure!(is_plain, "the nested name {:?} cannot hold a dot or start with $", written.as_bstr());
    }
    let path = Path([parents, &names].concat());
    ensure!(path.0.len() <= MAX_DEPTH / 2, "a field path is limited to {} names", MAX_DEPTH / 2);
    let is_call = |name| is_operator(name) || dialect == Dialect::AddFields && name.starts_with(b"$");
    match value.as_document().map(|inner| (inner, inner.iter().next())) {
        Some((_, None)) if dialect != Dialect::AddFields => {
            bail!("the projection of {path} is empty; for an empty document, write {{$literal: {{}}}}")
        }
        Some((inner, Some(first))) if !is_call(first.name) && !is_positional => {
            inner.iter().try_for_each(|field| flatten(field, &path.0, dialect, leaves).at(field.name))?;
        }
        _ => leaves.push(Leaf { written, path, is_positional, value }),
    }
    Ok(())
}

/// The fields of a DBRef start with `$` too, but may stand in a path.
pub fn is_operator(name: &'static [u8]) -> bool {
    name.starts_with(b"$") && Path::parse(name).is_err()
}

pub fn add_fields(c: &mut Compiler, spec: Spec) -> Result<Tree> {
    let mut tree = Tree::new(false);
    for leaf in leaves(spec, Dialect::AddFields)? {
        tree.insert(&leaf.path, Action::Compute(c.expr(leaf.value)?)).at(leaf.written)?;
    }
    Ok(tree)
}

pub fn unset(spec: Spec) -> Result<Tree> {
    let names = spec.as_array().map_or_else(|| vec![spec], Vec::from_iter);
    ensure!(!names.is_empty(), "it needs at least one field");
    let mut tree = Tree::new(false);
    for name in names {
        let text = name.as_bytes().ok_or_else(|| name.expected("a field name, or an array of them"))?;
        tree.insert(&Path::parse(text)?, Action::Drop).at(text)?;
    }
    Ok(tree)
}

pub fn project(c: &mut Compiler, spec: Spec) -> Result<Tree> {
    let leaves = leaves(spec, Dialect::Project)?;
    ensure!(!leaves.is_empty(), "it needs at least one field");
    let has_meta = leaves.iter().any(|leaf| leaf.operator("$meta").is_some());
    let is_inclusion = is_inclusion(&leaves)?.unwrap_or(has_meta);
    projection(&leaves, is_inclusion, |leaf| leaf.action(c))
}

/// Whether the fields ask for an inclusion or an exclusion, if they say. `_id` and `$meta` go with either.
pub fn is_inclusion<'l>(leaves: impl IntoIterator<Item = &'l Leaf>) -> Result<Option<bool>> {
    let mut first: Option<(&Leaf, bool)> = None;
    let mut keeps_id = false;
    for leaf in leaves.into_iter().filter(|leaf| leaf.operator("$meta").is_none()) {
        if let Some(keeps) = leaf.flag().filter(|_| leaf.is_id() && !leaf.is_positional) {
            keeps_id = keeps;
            continue;
        }
        let includes = leaf.flag().unwrap_or(true);
        let (earlier, included) = *first.get_or_insert((leaf, includes));
        if includes != included {
            let (kept, dropped) = if includes { (leaf, earlier) } else { (earlier, leaf) };
            let mixed = anyhow!("one projection cannot both give {} and drop {}", kept.path, dropped.path);
            return Err(mixed).at(leaf.written);
        }
    }
    Ok(first.map(|(_, includes)| includes).or(keeps_id.then_some(true)))
}

pub fn projection(
    leaves: &[Leaf],
    is_inclusion: bool,
    mut action: impl FnMut(&Leaf) -> Result<Action>,
) -> Result<Tree> {
    let mut tree = Tree::new(is_inclusion);
    if is_inclusion && leaves.iter().all(|leaf| leaf.path.0[0] != b"_id") {
        tree.insert(&Path::split(b"_id"), Action::Keep)?;
    }
    for leaf in leaves {
        action(leaf).and_then(|action| tree.insert(&leaf.path, action)).at(leaf.written)?;
    }
    Ok(tree)
}

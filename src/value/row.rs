//! What a stage or expression sees of one document.

use std::num::NonZeroU64;

use crate::value::{Arena, Document, Value};

/// A document on its way through the pipeline, with the place for what is computed from it.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub document: Document<'a>,
    pub arena: &'a Arena,
    pub bindings: Bindings<'a>,
    /// Its true position, if it comes out of order. The planner allows that only on the way into a sort.
    pub position: Option<NonZeroU64>,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(document: Document<'a>, arena: &'a Arena, bindings: Bindings<'a>) -> Self {
        Self { document, arena, bindings, position: None }
    }

    #[inline]
    pub fn with_document(&self, document: Document<'a>) -> Self {
        Self { document, ..*self }
    }

    #[inline]
    pub fn bind(&self, variable: Variable, value: Value<'a>) -> Self {
        Self { bindings: self.bindings.with(variable, value, self.arena), ..*self }
    }
}

/// One declaration of a `$$name`, resolved by the compiler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variable(pub u32);

impl Variable {
    /// `$$SOURCE`, which the scanner binds. Unlike the others, it belongs to the current document.
    pub const SOURCE: Self = Self(0);
    /// The `_id` of a row, for a group that has taken over a sort.
    pub const GROUP_ID: Self = Self(u32::MAX);
}

/// The values of the variables in scope, innermost first.
#[derive(Clone, Copy, Default)]
pub struct Bindings<'a>(Option<&'a (Variable, Value<'a>, Bindings<'a>)>);

impl<'a> Bindings<'a> {
    #[inline]
    pub fn with(self, variable: Variable, value: Value<'a>, arena: &'a Arena) -> Self {
        Self(Some(arena.alloc((variable, value, self))))
    }

    #[inline]
    pub fn get(mut self, wanted: Variable) -> Value<'a> {
        while let Some(&(variable, value, outer)) = self.0 {
            if variable == wanted {
                return value;
            }
            self = outer;
        }
        Value::Missing
    }
}

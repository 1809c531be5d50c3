//! What a container is made of, so that one loop in each scanner builds both documents and arrays.

use crate::value::{Array, Document, Field, Value};

pub trait Member<'a>: Copy + 'a {
    const IS_ITEM: bool;

    /// One whose value is still to be written.
    fn named(name: impl FnOnce() -> &'a [u8]) -> Self;
    fn value(&mut self) -> &mut Value<'a>;
    fn container(members: &'a [Self]) -> Value<'a>;
}

impl<'a> Member<'a> for Field<'a> {
    const IS_ITEM: bool = false;

    #[inline(always)]
    fn named(name: impl FnOnce() -> &'a [u8]) -> Self {
        Self { name: name(), value: Value::Null }
    }

    #[inline(always)]
    fn value(&mut self) -> &mut Value<'a> {
        &mut self.value
    }

    #[inline(always)]
    fn container(fields: &'a [Self]) -> Value<'a> {
        Document::new(fields).into()
    }
}

impl<'a> Member<'a> for Value<'a> {
    const IS_ITEM: bool = true;

    #[inline(always)]
    fn named(_: impl FnOnce() -> &'a [u8]) -> Self {
        Self::Null
    }

    #[inline(always)]
    fn value(&mut self) -> &mut Self {
        self
    }

    #[inline(always)]
    fn container(items: &'a [Self]) -> Self {
        Array::new(items).into()
    }
}

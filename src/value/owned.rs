//! A value that outlives the document it came from.

use super::{Value, bson};

/// Short values are inline and cost no allocation.
#[derive(Clone, Default)]
pub struct OwnedValue(Storage);

#[derive(Clone)]
enum Storage {
    Scalar(Value<'static>),
    /// A type code and the value's BSON bytes.
    Encoded(u8, Box<[u8]>),
}

impl Default for Storage {
    fn default() -> Self {
        Self::Scalar(Value::Missing)
    }
}

impl OwnedValue {
    #[inline]
    pub fn new(value: Value) -> Self {
        value.detached().map_or_else(|| Self::encode(value), |scalar| Self(Storage::Scalar(scalar)))
    }

    fn encode(value: Value) -> Self {
        let mut bytes = Vec::with_capacity(bson::size(value));
        bson::write_value(value, &mut bytes);
        Self(Storage::Encoded(bson::type_code(value), bytes.into()))
    }

    #[inline]
    pub fn get(&self) -> Value<'_> {
        match &self.0 {
            Storage::Scalar(value) => *value,
            Storage::Encoded(code, bytes) => bson::read_value(*code, bytes),
        }
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        match &self.0 {
            Storage::Scalar(_) => 0,
            Storage::Encoded(_, bytes) => bytes.len(),
        }
    }
}

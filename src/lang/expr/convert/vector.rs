//! Vectors packed as binary data of subtype 9: the kind of item, the number of unused bits, then the items.

use anyhow::{Result, anyhow, bail};

use super::cast::Converted;
use crate::value::{Arena, ArenaVec, Array, Binary, Value};

const VECTOR: u8 = 9;

const BITS: u8 = 0x10;
const BYTES: u8 = 0x03;
const FLOATS: u8 = 0x27;

/// The items, or `None` for binary data of another subtype.
pub fn unpack_vector<'a>(binary: Binary, big_endian: bool, arena: &'a Arena) -> Result<Option<Array<'a>>> {
    let items: &[Value] = match *binary.data() {
        _ if binary.subtype() != VECTOR => return Ok(None),
        [] => &[],
        [BITS, unused @ 0..8, ref data @ ..] => {
            let count = (8 * data.len()).saturating_sub(unused.into());
            arena.alloc_slice_fill_with(count, |at| Value::Bool(data[at / 8] << (at % 8) >= 0x80))
        }
        [BYTES, 0, ref data @ ..] => arena.alloc_slice_fill_iter(data.iter().map(|&n| Value::Int((n as i8).into()))),
        [FLOATS, 0, ref data @ ..] if data.len() % 4 == 0 => {
            let read = if big_endian { f32::from_be_bytes } else { f32::from_le_bytes };
            arena.alloc_slice_fill_iter(data.as_chunks().0.iter().map(|&x| Value::Double(read(x).into())))
        }
        _ => bail!("the vector's header or length is wrong"),
    };
    Ok(Some(Array::new(items)))
}

/// Packs into the narrowest kind that holds every item.
pub fn pack<'a>(items: Array<'a>, big_endian: bool, arena: &'a Arena) -> Converted<Binary<'a>> {
    let items = items.to_slice(arena);
    let (mut all_bits, mut all_bytes) = (true, true);
    for item in items {
        match *item {
            Value::Bool(_) | Value::Int(0 | 1) => {}
            Value::Int(-128..=127) => all_bits = false,
            Value::Double(x) => (all_bits, all_bytes) = (false, all_bytes && f64::from(x as i8) == x),
            _ => return Err("a vector holds only booleans, doubles and ints from -128 to 127".into()),
        }
    }
    let mut data = ArenaVec::new_in(arena);
    if all_bits {
        data.extend([BITS, (items.len().wrapping_neg() % 8) as u8]);
        let byte =
            |bits: &[Value]| bits.iter().zip((0..8).rev()).map(|(bit, at)| u8::from(bit.is_true()) << at).sum::<u8>();
        data.extend(items.chunks(8).map(byte));
    } else {
        data.extend([if all_bytes { BYTES } else { FLOATS }, 0]);
        for item in items {
            match item.as_f64().ok_or_else(|| anyhow!("it mixes booleans with numbers other than 0 and 1"))? {
                x if all_bytes => data.push(x as i8 as u8),
                x if big_endian => data.extend((x as f32).to_be_bytes()),
                x => data.extend((x as f32).to_le_bytes()),
            }
        }
    }
    Ok(Binary::new(VECTOR, &data, arena))
}

//! Binary data to and from text, and from numbers.

use anyhow::{Result, anyhow};
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD_INDIFFERENT, PAD};
use base64::{Engine, alphabet};

use super::cast::{Converted, Options, UNSUPPORTED};
use crate::value::{Arena, Binary, Value, check_size, join};

pub const UUID: u8 = 4;

const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
const BASE64_URL: GeneralPurpose =
    GeneralPurpose::new(&alphabet::URL_SAFE, NO_PAD_INDIFFERENT.with_decode_allow_trailing_bits(true));

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// Towards text only: a UUID as such, and anything else in base64.
    Auto,
    Base64,
    Base64Url,
    Hex,
    Utf8,
    Uuid,
}

impl Format {
    pub fn parse(name: Value) -> Result<Self> {
        Ok(match name.as_bytes() {
            Some(b"auto") => Self::Auto,
            Some(b"base64") => Self::Base64,
            Some(b"base64url") => Self::Base64Url,
            Some(b"hex") => Self::Hex,
            Some(b"utf8") => Self::Utf8,
            Some(b"uuid") => Self::Uuid,
            _ => return Err(name.expected("the format auto, base64, base64url, hex, utf8 or uuid")),
        })
    }

    pub fn required(options: Options) -> Result<Self> {
        options.format.ok_or_else(|| anyhow!(r#"the argument "format" is required between strings and binary data"#))
    }

    pub fn encode<'a>(self, binary: Binary<'a>, arena: &'a Arena) -> Converted<&'a [u8]> {
        let data = binary.data();
        Ok(match self {
            Self::Auto | Self::Uuid if is_uuid(binary) => {
                let hex = lower_hex(data, arena);
                join(&[&hex[..8], b"-", &hex[8..12], b"-", &hex[12..16], b"-", &hex[16..20], b"-", &hex[20..]], arena)
            }
            Self::Uuid => return Err("it is not a UUID".into()),
            Self::Auto | Self::Base64 | Self::Base64Url => {
                let length = data.len().div_ceil(3) * 4;
                check_size(length)?;
                let text = arena.alloc_slice_fill_copy(length, 0);
                let length = self.engine().encode_slice(data, text).expect("four bytes are there for every three");
                &text[..length]
            }
            Self::Hex => check_size(2 * data.len()).map(|()| upper_hex(data, arena))?,
            Self::Utf8 => simdutf8::basic::from_utf8(data).map_err(|_| "it is not valid UTF-8")?.as_bytes(),
        })
    }

    pub fn decode<'a>(self, text: &'a [u8], arena: &'a Arena) -> Converted<&'a [u8]> {
        Ok(match self {
            Self::Auto => return Err("the format auto works only towards strings".into()),
            Self::Base64 | Self::Base64Url => {
                let data = arena.alloc_slice_fill_copy(base64::decoded_len_estimate(text.len()), 0);
                let length = self.engine().decode_slice(text, data).map_err(|_| "it is not base64 of that format")?;
                &data[..length]
            }
            Self::Hex => {
                let data = arena.alloc_slice_fill_copy(text.len() / 2, 0);
                hex::decode_to_slice(text, data).map_err(|_| "it is not pairs of hexadecimal digits")?;
                data
            }
            Self::Utf8 => text,
            Self::Uuid => {
                // The library also reads forms without hyphens or in braces, which differ in length.
                let hyphenated = str::from_utf8(text).ok().filter(|text| text.len() == 36);
                let uuid = hyphenated.and_then(|text| bson::Uuid::parse_str(text).ok()).ok_or("it is not a UUID")?;
                arena.alloc(uuid.bytes())
            }
        })
    }

    fn engine(self) -> &'static GeneralPurpose {
        if self == Self::Base64Url { &BASE64_URL } else { &BASE64 }
    }
}

pub fn is_uuid(binary: Binary) -> bool {
    binary.subtype() == UUID && binary.data().len() == 16
}

pub fn to_binary<'a>(input: Value<'a>, subtype: u8, options: Options, arena: &'a Arena) -> Converted<Binary<'a>> {
    let number = |little_endian: &mut [u8]| {
        if options.big_endian {
            little_endian.reverse();
        }
        Binary::new(subtype, little_endian, arena)
    };
    Ok(match input {
        Value::Int(n) => number(&mut n.to_le_bytes()),
        Value::Long(n) => number(&mut n.to_le_bytes()),
        Value::Double(x) => number(&mut x.to_le_bytes()),
        Value::Binary(binary) if binary.subtype() == subtype => binary,
        Value::Binary(_) => return Err("its subtype cannot be changed".into()),
        Value::String(text) => match Format::required(options)? {
            format if (format == Format::Uuid) == (subtype == UUID) => {
                Binary::new(subtype, format.decode(text, arena)?, arena)
            }
            _ => return Err("the format uuid and the subtype 4 go only with each other".into()),
        },
        _ => return Err(UNSUPPORTED),
    })
}

pub fn lower_hex<'a>(data: &[u8], arena: &'a Arena) -> &'a [u8] {
    spell_nibbles(data, b"0123456789abcdef", arena)
}

pub fn upper_hex<'a>(data: &[u8], arena: &'a Arena) -> &'a [u8] {
    spell_nibbles(data, b"0123456789ABCDEF", arena)
}

#[inline]
fn spell_nibbles<'a>(data: &[u8], digits: &[u8; 16], arena: &'a Arena) -> &'a [u8] {
    let pairs = data.iter().map(|byte| [byte >> 4, byte & 15].map(|nibble| digits[usize::from(nibble)]));
    arena.alloc_slice_fill_iter(pairs).as_flattened()
}

//! Formats with `%` codes, and writing a date in one.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;

use crate::value::calendar::{Local, MONTHS};
use crate::value::{Arena, ArenaVec, Value, check_size};

pub const ISO_UTC: &[u8] = b"%Y-%m-%dT%H:%M:%S.%LZ";
pub const ISO_LOCAL: &[u8] = b"%Y-%m-%dT%H:%M:%S.%L";

pub const WRITTEN_CODES: &[u8] = b"bBdGHjLmMSuUVwYzZ%";
pub const READ_CODES: &[u8] = b"bBdGHjLmMSuVYzZ%";

/// The bytes of a format, once it is known to use no codes but `codes`.
pub fn checked<'a>(format: Value<'a>, codes: &[u8]) -> Result<&'a [u8]> {
    let text = format.as_bytes().ok_or_else(|| format.expected("a string as the format"))?;
    let mut rest = text;
    while let Some((_, after)) = rest.split_once_str("%") {
        rest = match after {
            [code, rest @ ..] if codes.contains(code) => rest,
            [] => bail!("the format {format} ends in a lone %"),
            _ => bail!("the format {format} has a code that is not among %[{}]", codes.as_bstr()),
        };
    }
    Ok(text)
}

/// What `$toString` makes of a date.
pub fn iso_text(millis: i64, arena: &Arena) -> Result<&[u8]> {
    write(Local::new(millis, 0), ISO_UTC, arena)
}

/// `format` has been [`checked`].
pub fn write<'a>(local: Local, format: &[u8], arena: &'a Arena) -> Result<&'a [u8]> {
    let (year, month, day) = local.day.date();
    let month_name = MONTHS[month as usize - 1].as_bytes();
    let offset = i64::from(local.offset) / 60;
    let mut out = ArenaVec::with_capacity_in(format.len() + 8, arena);
    let mut format = format.iter();
    while let Some(&byte) = format.next() {
        if byte != b'%' {
            out.push(byte);
            continue;
        }
        match format.next() {
            Some(b'Y') => padded::<4>(four_digit(year)?, &mut out),
            Some(b'G') => padded::<4>(four_digit(local.day.iso_year())?, &mut out),
            Some(b'm') => padded::<2>(month, &mut out),
            Some(b'b') => out.extend_from_slice_copy(&month_name[..3]),
            Some(b'B') => out.extend_from_slice_copy(month_name),
            Some(b'U') => padded::<2>(local.day.week(), &mut out),
            Some(b'V') => padded::<2>(local.day.iso_week(), &mut out),
            Some(b'd') => padded::<2>(day, &mut out),
            Some(b'j') => padded::<3>(local.day.of_year(), &mut out),
            Some(b'w') => padded::<1>(local.day.weekday() + 1, &mut out),
            Some(b'u') => padded::<1>(local.day.iso_weekday(), &mut out),
            Some(b'H') => padded::<2>(local.hour(), &mut out),
            Some(b'M') => padded::<2>(local.minute(), &mut out),
            Some(b'S') => padded::<2>(local.second(), &mut out),
            Some(b'L') => padded::<3>(local.millisecond(), &mut out),
            Some(b'Z') => out.extend_from_slice_copy(itoa::Buffer::new().format(offset).as_bytes()),
            Some(b'z') => {
                out.push(if local.offset < 0 { b'-' } else { b'+' });
                if offset.abs() >= 100 * 60 {
                    out.push(b'1');
                }
                padded::<4>(offset.abs() / 60 * 100 + offset.abs() % 60, &mut out);
            }
            _ => out.push(b'%'),
        }
        check_size(out.len())?;
    }
    Ok(out.into_bump_slice())
}

fn four_digit(year: i64) -> Result<i64> {
    ensure!((0..=9999).contains(&year), "only the years 0 to 9999 can be written as text, not {year}");
    Ok(year)
}

/// The last `N` digits of `number`, which is not negative.
#[inline]
fn padded<const N: usize>(number: i64, out: &mut ArenaVec<u8>) {
    let digit = |at: usize| b'0' + (number as u32 / 10u32.pow((N - 1 - at) as u32) % 10) as u8;
    out.extend_from_slice_copy(&std::array::from_fn::<_, N, _>(digit));
}

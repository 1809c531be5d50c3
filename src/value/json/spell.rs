//! The bare text of numbers, ids, dates and binary data, appended to a buffer.

use std::fmt::Display;
use std::io::Write;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::base::bytes::{append, fill};
use crate::value::Binary;
use crate::value::calendar::{DAY, Day};
use crate::value::digits::ZEROS;

/// The first instant whose year has five digits.
pub const YEAR_10000: i64 = 253_402_300_800_000;

pub fn shown(value: impl Display, out: &mut Vec<u8>) {
    // Writing to memory cannot fail.
    let _ = write!(out, "{value}");
}

/// The digits of a number below a million, each in a byte and the first in the lowest.
#[inline(always)]
fn six_digits(n: u32) -> u64 {
    // It is longer than need be, so that a mask proves an index good.
    static TRIPLES: [u32; 1024] = {
        let (mut triples, mut n) = ([0; 1024], 0);
        while n < 1000 {
            triples[n as usize] = (n / 100) | (n / 10 % 10) << 8 | (n % 10) << 16;
            n += 1;
        }
        triples
    };
    let triple = |n: u32| u64::from(TRIPLES[n as usize % 1024]);
    triple(n / 1000) | triple(n % 1000) << 24
}

/// Writes a sign if there is one and then `n`, which is below a million, and gives their end.
#[inline(always)]
fn put_whole(is_negative: bool, n: u32, room: &mut [u8; 16]) -> usize {
    let (digits, start) = (six_digits(n), usize::from(is_negative));
    let leading_zeros = (digits | 1 << 40).trailing_zeros() as usize / 8;
    room[0] = b'-';
    room[start..start + 8].copy_from_slice(&((digits | ZEROS) >> (8 * leading_zeros)).to_le_bytes());
    start + 6 - leading_zeros
}

#[inline]
pub fn integer(n: i64, out: &mut Vec<u8>) {
    match n.unsigned_abs() {
        small @ ..1_000_000 => fill(
            out,
            #[inline(always)]
            |room| put_whole(n < 0, small as u32, room),
        ),
        _ => long_integer(n, out),
    }
}

#[inline(never)]
fn long_integer(n: i64, out: &mut Vec<u8>) {
    append(itoa::Buffer::new().format(n).as_bytes(), out);
}

/// The shortest digits that read back exactly.
pub fn double(x: f64, out: &mut Vec<u8>) {
    // Prices and measurements have few decimals. No two numbers of up to 15 digits share a double, so these are the ones.
    // Adding 2^52 leaves the nearest whole number in the low bits.
    const SHIFT: f64 = (1u64 << 52) as f64;
    let shifted = x.abs() * 1e6 + SHIFT;
    let millionths = shifted.to_bits().wrapping_sub(SHIFT.to_bits());
    if !(100..1_000_000_000_000).contains(&millionths) || (shifted - SHIFT) / 1e6 != x.abs() {
        return long_double(x, out);
    }
    let (whole, fraction) = ((millionths / 1_000_000) as u32, (millionths % 1_000_000) as u32);
    fill(
        out,
        #[inline(always)]
        |room| {
            let (point, decimals) = (put_whole(x < 0.0, whole, room), six_digits(fraction));
            room[point..point + 8].copy_from_slice(&((decimals | ZEROS) << 8 | u64::from(b'.')).to_le_bytes());
            point + 9 - (decimals | 1).leading_zeros() as usize / 8
        },
    );
}

#[inline(never)]
fn long_double(x: f64, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = match x {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => buffer.format(x),
    };
    append(text.as_bytes(), out);
}

/// As [`double`], but with mongoexport's exponent from 1e6 up and below 1e-4: `1E+06`, `1.5E-05`.
#[inline]
pub fn exported(x: f64, out: &mut Vec<u8>) {
    if (1e-4..1e6).contains(&x.abs()) || x == 0.0 || !x.is_finite() { double(x, out) } else { with_exponent(x, out) }
}

#[inline(never)]
fn with_exponent(x: f64, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(x.abs());
    let (mantissa, exponent) = text.split_at(text.bytes().rposition(|byte| byte == b'e').unwrap_or(text.len()));
    let (mantissa, exponent) = (mantissa.as_bytes(), exponent.get(1..).and_then(|it| it.parse().ok()).unwrap_or(0));
    let point = mantissa.iter().position(|&byte| byte == b'.').unwrap_or(mantissa.len());
    let first = mantissa.iter().position(|&byte| byte > b'0').unwrap_or(0);
    let exponent: i64 = exponent + point as i64 - first as i64 - i64::from(first < point);

    out.extend((x < 0.0).then_some(b'-'));
    out.extend_from_slice(&[mantissa[first], b'.']);
    append(mantissa.get(first + 1..point).unwrap_or_default(), out);
    append(mantissa.get(point.max(first) + 1..).unwrap_or_default(), out);
    while out.pop_if(|last| *last == b'0').is_some() {}
    out.pop_if(|last| *last == b'.');
    out.extend_from_slice(if exponent < 0 { b"E-" } else { b"E+" });
    out.extend((exponent.abs() < 10).then_some(b'0'));
    integer(exponent.abs(), out);
}

/// The two digits of every number below `radix` squared.
const fn pairs<const N: usize>(radix: usize) -> [[u8; 2]; N] {
    let digits = b"0123456789abcdef";
    let mut pairs = [[0; 2]; N];
    let mut n = 0;
    while n < N {
        pairs[n] = [digits[n / radix], digits[n % radix]];
        n += 1;
    }
    pairs
}

static HEX: [[u8; 2]; 256] = pairs(16);
static DECIMAL: [[u8; 2]; 100] = pairs(10);

#[inline]
pub fn object_id(id: [u8; 12], out: &mut Vec<u8>) {
    append(id.map(|byte| HEX[usize::from(byte)]).as_flattened(), out);
}

/// ISO 8601 in UTC, always with three decimals, so that the text sorts. Years outside 0 to 9999 have a sign.
pub fn date(millis: i64, out: &mut Vec<u8>) {
    date_with::<true>(millis, out);
}

/// As [`date`], but without trailing zeros in the fraction, as in mongoexport's JSON.
pub fn short_date(millis: i64, out: &mut Vec<u8>) {
    date_with::<false>(millis, out);
}

#[inline(always)]
fn date_with<const PADDED: bool>(millis: i64, out: &mut Vec<u8>) {
    let (year, month, day) = Day(millis.div_euclid(DAY)).date();
    let millis = millis.rem_euclid(DAY) as u32;
    let (seconds, fraction) = (millis / 1000, millis % 1000);
    if !(0..10_000).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
        shown(format_args!("{:02}", year.abs() / 10_000), out);
    }
    let year = (year.abs() % 10_000) as u32;
    let mut text = *b"0000-00-00T00:00:00.0000";
    let clock = [(11, seconds / 3600), (14, seconds / 60 % 60), (17, seconds % 60), (20, fraction / 10)];
    let calendar = [(0, year / 100), (2, year % 100), (5, month as u32), (8, day as u32), (22, fraction % 10 * 10)];
    let mut put = |(at, n): (usize, u32)| text[at..at + 2].copy_from_slice(&DECIMAL[n as usize]);
    calendar.into_iter().for_each(&mut put);
    clock.into_iter().for_each(&mut put);
    let length = match fraction {
        _ if PADDED => 23,
        0 => 19,
        _ => 21 + usize::from(!fraction.is_multiple_of(100)) + usize::from(!fraction.is_multiple_of(10)),
    };
    text[length] = b'Z';
    let end = out.len() + length + 1;
    out.extend_from_slice(&text);
    out.truncate(end);
}

pub fn base64(binary: Binary, out: &mut Vec<u8>) {
    // The old subtype 2 begins with a second length, which text formats leave out.
    let data = binary.data().get(4..).filter(|_| binary.subtype() == 2).unwrap_or(binary.data());
    shown(Base64Display::new(data, &BASE64), out);
}

/// A UUID with its hyphens, and anything else in base64.
pub fn binary(binary: Binary, out: &mut Vec<u8>) {
    match binary.data().try_into() {
        Ok(bytes) if binary.subtype() == 4 => shown(::bson::Uuid::from_bytes(bytes), out),
        _ => base64(binary, out),
    }
}

//! Reading a date that has no format: the text is a run of pieces, each in the longest of the shapes that fit.
//!
//! MongoDB also takes relative words such as `+1 day` and `tomorrow`, which are refused here.

use super::cursor::{Cursor, month_name, month_numeral};
use super::{Fault, Parts, offset};
use crate::value::calendar::{Day, Local, SECOND, WEEKDAYS, find_name};

/// What a piece gives. A text may give each only once.
#[derive(Clone, Copy, PartialEq)]
enum Gives {
    Date,
    WeekDate,
    Time,
    Both,
    /// Four digits, which are a time if there is none yet and else a year.
    TimeOrYear,
    Year,
    Weekday,
    Zone,
}

/// Of two shapes that fit equally far, the earlier wins. [`field`] explains the letters. Any other byte stands for
/// itself, and `[…]` for one of its bytes; `?`, `*` and `+` after it work as in a regular expression.
const SHAPES: &[(Gives, &[&str])] = &[
    // What nearly all data holds comes first, since a shape that takes the whole text ends the search.
    (Gives::Both, &["Y-M-D[T ]H:I:SFO$", "Y-M-D[T ]H:I$"]),
    (Gives::Date, &["Y-M-D", "m/d/y", "m/d", "X-M-D", "Y/M/D/", "Y/m/d", "Y-m1", "y-m-d"]),
    (Gives::Time, &["k_p", "k[:.]I_p", "k[:.]i[:.]S_p", "k:I:S[:.]fp"]),
    (Gives::Time, &["[Tt]h", "[Tt]?h[:.]i", "[Tt]?h[:.]i[:.]sF", "[Tt]HI", "[Tt]?HIS"]),
    (Gives::TimeOrYear, &["HI"]),
    (Gives::Date, &["d[ \t.-]*b[ .-]*y", "d[.\t-]m[.-]Y", "d[.\t]m.z", "b[ \t.-]*Y1", "Y[ \t.-]*b1"]),
    (Gives::Date, &["b[ \t.-]*e[,.stndrh\t ]+y", "b[ \t.-]*e[,.stndrh\t ]+", "b[ \t.-]*d$", "d[ \t.-]*b"]),
    (Gives::Date, &["YMD", "Y[.-]?j", "a-D-y", "y-a-D"]),
    (Gives::WeekDate, &["Y[-]?[W]w"]),
    (Gives::Both, &["YMD[T]h:I:S", "YMD[Tt]?HIS", "Y-M-D[T]H:I:S.f", "Y-m-d[T]h:i:s"]),
    (Gives::Both, &["Y:M:D H:I:S", "d/a/Y:H:I:S[ \t]+o", "@u"]),
    (Gives::Both, &["b[ \t.-]*e[,.stndrh\t ]+k[:.]I_p", "b[ \t.-]*e[,.stndrh\t ]+k[:.]i[:.]S_p"]),
    (Gives::Both, &["b[ \t.-]*e[,.stndrh\t ]+[T]?h[:.]i", "b[ \t.-]*e[,.stndrh\t ]+[T]?h:i:s"]),
    (Gives::Year, &["Y"]),
    (Gives::Weekday, &["n"]),
    (Gives::Zone, &["o"]),
];

pub fn read(text: &[u8]) -> Result<Parts, Fault> {
    let mut text = Cursor(trim(text));
    let mut parts = Parts::default();
    let (mut dates, mut times, mut is_week_date) = (0, 0, false);
    loop {
        while !text.take(usize::MAX, |byte| b" \t\n\0,.".contains(byte)).is_empty() || wide_space(&mut text) {}
        if text.0.is_empty() {
            return Ok(parts);
        }
        let (gives, mut piece) =
            longest(&mut text).ok_or("it is in no known spelling; $dateFromString takes a format")?;
        match gives {
            Gives::TimeOrYear if times == 1 => {
                let year = piece.hour.zip(piece.minute).map(|(high, low)| high * 100 + low);
                piece = Parts { year, ..Parts::default() };
            }
            // MongoDB forgets a time that comes before the name of a day.
            Gives::Weekday if parts.offset.is_none() => {
                (parts.hour, parts.minute, parts.second, parts.microsecond, times) = (None, None, None, None, 0);
            }
            Gives::Weekday => return Err("it has the name of a day after its time zone"),
            _ => {
                dates += u8::from(matches!(gives, Gives::Date | Gives::WeekDate | Gives::Both));
                times += u8::from(matches!(gives, Gives::Time | Gives::Both | Gives::TimeOrYear));
            }
        }
        if dates > 1 || times > 1 || parts.offset.and(piece.offset).is_some() {
            return Err("it gives its date, time or time zone twice");
        }
        parts = merge(parts, piece);
        is_week_date |= gives == Gives::WeekDate;
        if is_week_date && parts.weekday.is_some() {
            return Err("it has both a week and the name of a day");
        }
    }
}

fn trim(text: &[u8]) -> &[u8] {
    let is_solid = |byte: &u8| !matches!(byte, b' ' | b'\t'..=b'\r');
    let text = &text[text.iter().position(is_solid).unwrap_or(text.len())..];
    &text[..text.iter().rposition(is_solid).map_or(0, |last| last + 1)]
}

/// Steps over a no-break space, which browsers put before AM and PM.
fn wide_space(text: &mut Cursor) -> bool {
    text.eat("\u{a0}".as_bytes()) || text.eat("\u{202f}".as_bytes())
}

fn merge(old: Parts, new: Parts) -> Parts {
    Parts {
        year: new.year.or(old.year),
        month: new.month.or(old.month),
        day: new.day.or(old.day),
        hour: new.hour.or(old.hour),
        minute: new.minute.or(old.minute),
        second: new.second.or(old.second),
        microsecond: new.microsecond.or(old.microsecond),
        offset: new.offset.or(old.offset),
        weekday: new.weekday.or(old.weekday),
    }
}

fn longest(text: &mut Cursor) -> Option<(Gives, Parts)> {
    let (start, mut best) = (*text, None);
    for &(gives, shapes) in SHAPES {
        for shape in shapes {
            let (mut rest, mut parts) = (start, Parts::default());
            if fit(shape.as_bytes(), &mut rest, &mut parts).is_some() && rest.0.len() < text.0.len() {
                (*text, best) = (rest, Some((gives, parts)));
                if rest.0.is_empty() {
                    return best;
                }
            }
        }
    }
    best
}

fn fit(shape: &[u8], text: &mut Cursor, parts: &mut Parts) -> Option<()> {
    let mut shape = Cursor(shape);
    while let Some(letter) = shape.0.split_off_first() {
        if *letter != b'[' {
            field(*letter, text, parts)?;
            continue;
        }
        let set = shape.take(usize::MAX, |&byte| byte != b']');
        shape.eat(b"]");
        let (least, most) = match shape.take(1, |byte| matches!(byte, b'?' | b'*' | b'+')) {
            b"?" => (0, 1),
            b"*" => (0, usize::MAX),
            b"+" => (1, usize::MAX),
            _ => (1, 1),
        };
        (text.take(most, |byte| set.iter().any(|member| member == byte)).len() >= least).then_some(())?;
    }
    Some(())
}

/// A capital is a number with all its digits, and its small letter one that may lack leading zeros.
#[inline(always)]
fn field(letter: u8, text: &mut Cursor, parts: &mut Parts) -> Option<()> {
    match letter {
        b'Y' => parts.year = Some(text.number(4, 4, 9999)?),
        b'y' => parts.year = Some(short_year(text, 1, 4)?),
        b'z' => parts.year = Some(short_year(text, 2, 2)?),
        b'X' => parts.year = Some(text.sign()? * text.number(4, 8, i32::MAX)?),
        b'M' => parts.month = Some(text.number(2, 2, 12)?),
        b'm' => parts.month = Some(text.number(1, 2, 12)?),
        // A month by its short name, and by any name or a Roman numeral.
        b'a' => parts.month = Some(Some(text.word()).filter(|word| word.len() <= 4).and_then(month_name)?),
        b'b' => {
            let word = text.word();
            let numeral = || month_numeral(word).filter(|_| word.iter().all(u8::is_ascii_uppercase));
            parts.month = Some(month_name(word).or_else(numeral)?);
        }
        b'D' => parts.day = Some(text.number(2, 2, 31)?),
        // A day without and with an ending such as "th".
        b'e' => parts.day = Some(text.number(1, 2, 31)?),
        b'd' => {
            parts.day = Some(text.number(1, 2, 31)?);
            [b"st", b"nd", b"rd", b"th"].iter().any(|ending| text.eat(*ending));
        }
        // No text: the first of the month.
        b'1' => parts.day = Some(1),
        // A day of the year, which MongoDB then refuses unless it is in January.
        b'j' => (parts.month, parts.day) = (Some(1), Some(text.number(3, 3, 366).filter(|&day| day > 0)?)),
        // An ISO week, perhaps with its day.
        b'w' => {
            let week = text.number(2, 2, 53).filter(|&week| week > 0)?;
            if matches!(text.0, [b'-', b'0'..=b'7', ..]) {
                text.eat(b"-");
            }
            let weekday = text.number(1, 1, 7).unwrap_or(1);
            parts.set_day(Day::from_iso(parts.year?.into(), week.into(), weekday.into()));
        }
        b'n' => parts.weekday = Some(find_name(&WEEKDAYS, text.word())? as i32),
        b'H' => parts.hour = Some(text.number(2, 2, 24)?),
        b'h' => parts.hour = Some(text.number(1, 2, 24)?),
        // An hour from 1 to 12, and the AM or PM that goes with it.
        b'k' => parts.hour = Some(text.number(1, 2, 12).filter(|&hour| hour > 0)?),
        b'p' => parts.hour = Some(parts.hour? % 12 + half_day(text)?),
        b'I' => parts.minute = Some(text.number(2, 2, 59)?),
        b'i' => parts.minute = Some(text.number(1, 2, 59)?),
        b'S' => parts.second = Some(text.number(2, 2, 60)?),
        b's' => parts.second = Some(text.number(1, 2, 60)?),
        // The digits of a fraction, and an optional point with them.
        b'f' => parts.microsecond = Some(text.fraction(usize::MAX)?),
        b'F' => {
            if let [b'.', digits @ ..] = text.0
                && digits.first().is_some_and(u8::is_ascii_digit)
            {
                text.0 = digits;
                parts.microsecond = text.fraction(usize::MAX);
            }
        }
        // A zone, and one that may be left out at the end.
        b'O' if text.0.is_empty() => {}
        b'O' if text.eat(b"Z") => parts.offset = Some(0),
        b'o' | b'O' => parts.offset = Some(offset::in_free_text(text)?),
        b'u' => unix_time(text, parts)?,
        // Any spaces, and the end.
        b'_' => while text.eat(b" ") || text.eat(b"\t") || wide_space(text) {},
        b'$' => text.0.is_empty().then_some(())?,
        _ => text.eat(&[letter]).then_some(())?,
    }
    Some(())
}

/// Unless it has four digits, a year below 100 lies from 1970 to 2069.
fn short_year(text: &mut Cursor, least: usize, most: usize) -> Option<i32> {
    let before = text.0.len();
    let year = text.number(least, most, 9999)?;
    Some(if year >= 100 || before - text.0.len() == 4 { year } else { 1970 + (year + 30) % 100 })
}

/// 0 for AM and 12 for PM, with or without dots.
fn half_day(text: &mut Cursor) -> Option<i32> {
    let hours = match text.0.split_off_first()? {
        b'a' | b'A' => 0,
        b'p' | b'P' => 12,
        _ => return None,
    };
    text.eat(b".");
    (text.eat(b"m") || text.eat(b"M")).then_some(())?;
    text.eat(b".");
    matches!(text.0.split_off_first(), None | Some(b' ' | b'\t' | 0)).then_some(hours)
}

/// Seconds since 1970, with up to six decimals.
fn unix_time(text: &mut Cursor, parts: &mut Parts) -> Option<()> {
    let sign = if text.eat(b"-") { -1 } else { 1 };
    let seconds: i64 = str::from_utf8(text.take(usize::MAX, u8::is_ascii_digit)).ok()?.parse().ok()?;
    let fraction = if text.eat(b".") { text.fraction(6).unwrap_or(0) } else { 0 };
    let micros = sign * seconds.checked_mul(1_000_000)?.checked_add(fraction.into())?;
    let local = Local::new(micros.div_euclid(1_000_000) * SECOND, 0);
    parts.set_day(local.day);
    [parts.hour, parts.minute, parts.second, parts.microsecond, parts.offset] =
        [local.hour(), local.minute(), local.second(), micros.rem_euclid(1_000_000), 0].map(|part| Some(part as i32));
    Some(())
}

//! The time zone inside a text, as seconds ahead of UTC: an offset or an abbreviation.

use super::cursor::Cursor;

/// Minutes ahead of UTC. Where an abbreviation has several meanings, this is the one that MongoDB takes.
#[rustfmt::skip]
const ABBREVIATIONS: &[(&str, i32)] = &[
    ("GMT", 0), ("UTC", 0), ("ACDT", 630), ("ACST", 570), ("ADDT", -120), ("ADT", -180), ("AEDT", 660), ("AEST", 600),
    ("AHDT", -540), ("AHST", -600), ("AKDT", -480), ("AKST", -540), ("APT", -180), ("AST", -240), ("AWDT", 540),
    ("AWST", 480), ("AWT", -180), ("BDST", 120), ("BDT", -600), ("BST", 60), ("CAST", 570), ("CAT", 120),
    ("CDDT", -240), ("CDT", -300), ("CEMT", 180), ("CEST", 120), ("CET", 60), ("CHST", 600), ("CPT", -300),
    ("CST", -360), ("CWT", -300), ("EAT", 180), ("EDDT", -180), ("EDT", -240), ("EEST", 180), ("EET", 120),
    ("EPT", -240), ("EST", -300), ("EWT", -240), ("GDT", 660), ("GST", 600), ("HDT", -570), ("HKST", 540), ("HKT", 480),
    ("HPT", -570), ("HST", -600), ("HWT", -570), ("IDDT", 240), ("IDT", 180), ("IST", 120), ("JDT", 600), ("JST", 540),
    ("KDT", 600), ("KST", 510), ("MDDT", -300), ("MDT", -360), ("MEST", 120), ("MET", 60), ("MPT", -360), ("MSD", 240),
    ("MSK", 180), ("MST", -420), ("MWT", -360), ("NDDT", -90), ("NPT", -150), ("NST", -210), ("NWT", -150),
    ("NZDT", 780), ("NZMT", 690), ("NZST", 720), ("PDDT", -360), ("PDT", -420), ("PKST", 360), ("PKT", 300),
    ("PPT", -420), ("PST", -480), ("PWT", -420), ("SAST", 120), ("SST", -660), ("UCT", 0), ("WAST", 120), ("WAT", 60),
    ("WEMT", 120), ("WEST", 60), ("WET", 0), ("WIB", 420), ("WIT", 540), ("WITA", 480), ("YDDT", -420), ("YDT", -480),
    ("YPT", -480), ("YST", -540), ("YWT", -480),
];

/// A zone in free text, where an offset must be one that a clock could show.
pub fn in_free_text(text: &mut Cursor) -> Option<i32> {
    if matches!(text.0, [b'+' | b'-', ..] | [b'G', b'M', b'T', b'+' | b'-', ..]) {
        return signed(text, 24, 59);
    }
    text.eat(b"(");
    let seconds = abbreviation(text.word())?;
    text.eat(b")");
    Some(seconds)
}

/// The zone at a `%z`.
pub fn in_format(text: &mut Cursor) -> Option<i32> {
    text.take(usize::MAX, |byte| b" \t(".contains(byte));
    let seconds = match text.0 {
        [b'+' | b'-', ..] | [b'G', b'M', b'T', b'+' | b'-', ..] => signed(text, 99, 99),
        _ => abbreviation(text.take(usize::MAX, |byte| !b" )".contains(byte))),
    };
    text.take(usize::MAX, |&byte| byte == b')');
    seconds
}

fn signed(text: &mut Cursor, most_hours: i32, most_minutes: i32) -> Option<i32> {
    text.eat(b"GMT");
    let sign = text.sign()?;
    let mut digits = Cursor(text.take(usize::MAX, |&byte| byte.is_ascii_digit() || byte == b':'));
    let (hour_digits, has_seconds) = match digits.0 {
        [_, b':', _] | [_, b':', _, _] | [_, _, _] => (1, false),
        [_] | [_, _] | [_, _, _, _] | [_, _, b':', _, _] => (2, false),
        [_, _, b':', _, _, b':', _, _] => (2, true),
        six @ [_, _, _, _, _, _] if !six.contains(&b':') => (2, true),
        _ => return None,
    };
    let hours = digits.number(1, hour_digits, 99)?;
    let mut sixtieths = || {
        let least = digits.eat(b":").into();
        digits.number(least, 2, most_minutes)
    };
    let (minutes, seconds) = (sixtieths()?, if has_seconds { sixtieths()? } else { 0 });
    (digits.0.is_empty() && hours <= most_hours).then_some(sign * (hours * 3600 + minutes * 60 + seconds))
}

fn abbreviation(word: &[u8]) -> Option<i32> {
    let [letter] = word else {
        let known = ABBREVIATIONS.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
        return known.map(|(_, minutes)| minutes * 60);
    };
    // The military letters, from 12 hours behind to 12 ahead.
    let at = b"YXWVUTSRQPONZABCDEFGHIKLM".iter().position(|known| known.eq_ignore_ascii_case(letter))?;
    Some((at as i32 - 12) * 3600)
}

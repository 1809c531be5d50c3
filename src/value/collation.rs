//! How strings compare: by their bytes, or by a language's rules.
//!
//! MongoDB has the rules of ICU 57 and the library those of today. A locale whose alphabet they order differently
//! is refused.

use std::cmp::Ordering;

use anyhow::{Context, Result, anyhow, bail, ensure};
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, MaxVariable, Strength};
use icu_collator::preferences::{CollationCaseFirst, CollationNumericOrdering};
use icu_collator::{CollatorBorrowed, CollatorPreferences};
use icu_locale_core::Locale;

use super::{Spec, Value};
use crate::base::error::Mark;
use crate::value::named;

/// The locales that follow Unicode's order as it is.
const PLAIN: &str = "de de_AT en en_US fr fr_CA ga id it lb ms nl pt sw zu";

/// The locales that have rules of their own.
const TAILORED: &str = "af am ar as az be bg bn bo bs bs_Cyrl ca chr cs cy da dsb dz ee el en_US_POSIX eo es et fa \
    fa_AF fi fil fo gl gu ha haw he hi hr hsb hu hy ig is ja ka kk kl km kn ko kok ky lkt ln lo lt lv mk ml mn mr mt \
    my nb ne nn om or pa pl ps ro ru se si sk sl smn sq sr sr_Latn sv ta te th to tr ug uk ur vi wae yi yo zh zh_Hant";

/// MongoDB's name for each variant, the library's, and the locales that have it, if not all do.
const VARIANTS: &[(&str, &str, Option<&str>)] = &[
    ("compat", "compat", Some("ar")),
    ("dictionary", "dict", Some("si")),
    ("emoji", "emoji", None),
    ("eor", "eor", None),
    ("phonebook", "phonebk", Some("de de_AT")),
    ("pinyin", "pinyin", Some("zh_Hant")),
    ("standard", "trad", Some("sv")),
    ("stroke", "stroke", Some("zh")),
    ("traditional", "trad", Some("bn es fi kn vi")),
    ("unihan", "unihan", Some("ja ko zh zh_Hant")),
    ("zhuyin", "zhuyin", Some("zh zh_Hant")),
];

/// The locales and variants of MongoDB whose rules the library lacks.
const LACKING: &str = "haw kl lkt ln lv se smn yi big5han gb2312han search searchjl";

const ICU_VERSION: &str = "57.1";

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Collation(Option<&'static Rules>);

struct Rules {
    collator: CollatorBorrowed<'static>,
    /// The locale with every option filled in.
    settings: String,
}

impl PartialEq for Rules {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings
    }
}

impl Collation {
    pub const BINARY: Self = Self(None);

    /// Reads a collation document, such as `{locale: "fr", strength: 1}`.
    pub fn parse(spec: Spec) -> Result<Self> {
        if spec.as_document().is_some_and(|options| options.is_empty()) {
            return Ok(Self::BINARY);
        }
        let rules = Rules::parse(spec)?;
        Ok(Self(rules.map(|rules| &*Box::leak(Box::new(rules)))))
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn compare(self, a: &[u8], b: &[u8]) -> Ordering {
        self.0.map_or_else(|| a.cmp(b), |rules| rules.collator.compare_utf8(a, b))
    }

    /// Bytes that sort as `text` does.
    pub fn sort_key(self, text: &[u8]) -> Vec<u8> {
        let Some(rules) = self.0 else { return text.to_vec() };
        let mut key = Vec::with_capacity(2 * text.len() + 8);
        let Ok(()) = rules.collator.write_sort_key_utf8_to(text, &mut key);
        key
    }
}

impl Rules {
    /// There are none for the locale `simple`.
    fn parse(spec: Spec) -> Result<Option<Self>> {
        #[rustfmt::skip]
        let [locale, strength, case_level, case_first, numeric, alternate, max_variable, backwards, normalize, version] =
            named(spec, [
                "locale", "strength?", "caseLevel?", "caseFirst?", "numericOrdering?", "alternate?", "maxVariable?",
                "backwards?", "normalization?", "version?",
            ])?;
        let name = locale.as_str().ok_or_else(|| locale.expected("a locale, such as \"en\""))?;
        let mut options = CollatorOptions::default();
        options.strength = parse_strength(strength)?;
        options.case_level = flag(case_level)?.map(|on| if on { CaseLevel::On } else { CaseLevel::Off });
        options.max_variable =
            choice(max_variable, [("punct", MaxVariable::Punctuation), ("space", MaxVariable::Space)])?;
        options.alternate_handling = choice(
            alternate,
            [("non-ignorable", AlternateHandling::NonIgnorable), ("shifted", AlternateHandling::Shifted)],
        )?;
        let (upper, lower, off) = (CollationCaseFirst::Upper, CollationCaseFirst::Lower, CollationCaseFirst::False);
        let case_first = choice(case_first, [("upper", upper), ("lower", lower), ("off", off)])?;
        let numeric = flag(numeric)?.filter(|on| *on).map(|_| CollationNumericOrdering::True);
        ensure!(!matches!(backwards, Value::Null), backwards.expected("true or false"));
        let backwards = flag(backwards)?.unwrap_or(name == "fr_CA");
        // The library always normalizes, which changes nothing unless accents are stacked in an unusual order.
        let normalize = flag(normalize)?.unwrap_or_default();
        choice(version, [(ICU_VERSION, ())])?;
        if name == "simple" {
            return Ok(None);
        }

        let mut preferences = CollatorPreferences::from(library_locale(name, backwards).at(name.as_bytes())?);
        (preferences.case_first, preferences.numeric_ordering) = (case_first, numeric);
        let collator = CollatorBorrowed::try_new(preferences, options).map_err(|error| anyhow!("{error}"))?;
        let resolved = collator.resolved_options();
        let sees_case = resolved.strength > Strength::Secondary || resolved.case_level == CaseLevel::On;
        ensure!(sees_case || resolved.case_first == off, "caseFirst must be \"off\" where case is not compared");
        ensure!(resolved.strength > Strength::Primary || !backwards, "backwards must be false at strength 1");
        Ok(Some(Self { collator, settings: format!("{name} {resolved:?} {backwards} {normalize}") }))
    }
}

/// From `de_AT@collation=phonebook` to `de-AT-u-co-phonebk`.
fn library_locale(name: &str, backwards: bool) -> Result<Locale> {
    let lists = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let (base, variant) = name.split_once("@collation=").map_or((name, None), |(base, it)| (base, Some(it)));
    if !lists(PLAIN, base) && !lists(TAILORED, base) {
        let language = base.split(['_', '-', '@']).next().unwrap_or_default().to_lowercase();
        let is_known = lists(PLAIN, &language) || lists(TAILORED, &language);
        bail!(
            "unknown locale {name:?}{}",
            if is_known { format!("; did you mean {language}?") } else { String::new() }
        );
    }
    let is_lacking = lists(LACKING, base) || variant.is_some_and(|variant| lists(LACKING, variant));
    ensure!(!is_lacking, "dumpq does not have the rules that MongoDB uses for {name:?}");
    let tag = match variant {
        // Only through this locale does the library compare accents from the end.
        None if lists(PLAIN, base) => (if backwards { "fr-CA" } else { "und" }).to_owned(),
        _ if backwards => bail!("dumpq offers backwards only for these locales: {PLAIN}"),
        None => base.replace("US_POSIX", "US-posix").replace('_', "-"),
        Some(variant) => {
            let known =
                VARIANTS.iter().find(|(it, _, only)| *it == variant && only.is_none_or(|only| lists(only, base)));
            let (_, kind, only) =
                known.with_context(|| format!("dumpq knows no variant {variant:?} of the locale {base}"))?;
            format!("{}-u-co-{kind}", only.map_or("und", |_| base).replace('_', "-"))
        }
    };
    tag.parse().map_err(|error| anyhow!("{error}"))
}

fn parse_strength(spec: Spec) -> Result<Option<Strength>> {
    use Strength::{Identical, Primary, Quaternary, Secondary, Tertiary};
    match spec.as_f64() {
        Some(level @ 1.0..6.0) => Ok(Some([Primary, Secondary, Tertiary, Quaternary, Identical][level as usize - 1])),
        _ if spec.is_nullish() => Ok(None),
        _ => Err(spec.expected("a strength from 1 to 5")),
    }
}

fn flag(spec: Spec) -> Result<Option<bool>> {
    match spec {
        Value::Bool(on) => Ok(Some(on)),
        _ if spec.is_nullish() => Ok(None),
        _ => Err(spec.expected("true or false")),
    }
}

fn choice<T: Copy, const N: usize>(spec: Spec, choices: [(&str, T); N]) -> Result<Option<T>> {
    let chosen = choices.iter().find(|(name, _)| spec.as_str() == Some(name)).map(|(_, value)| *value);
    ensure!(
        chosen.is_some() || spec.is_nullish(),
        spec.expected(&choices.map(|it| format!("{:?}", it.0)).join(" or "))
    );
    Ok(chosen)
}

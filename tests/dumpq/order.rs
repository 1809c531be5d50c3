//! The order of values, their keys and their hashes agree, on every type and under a collation.

use std::cmp::Ordering;

use bson::spec::BinarySubtype;
use bson::{Bson, doc};
use dumpq::value::{Arena, Collation, Document, Value, compare, equal, hash, key};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::seeded;

/// Few and alike, so that many pairs are equal or differ only late.
fn text() -> impl Strategy<Value = String> {
    select(&["", "a", "A", "á", "a\0", "a\0b", "ab", "b", "10", "9"][..]).prop_map(str::to_owned)
}

fn name() -> impl Strategy<Value = String> {
    select(&["", "a", "A", "ab"][..]).prop_map(str::to_owned)
}

fn number() -> impl Strategy<Value = Bson> {
    let texts = ["0", "-0", "1", "1.0", "0.1", "-1", "9007199254740993", "9007199254740992", "NaN", "Infinity"];
    (select(texts.to_vec()), 0..4).prop_map(|(text, kind)| match (kind, text.parse(), text.parse()) {
        (0, Ok(n), _) => Bson::Int32(n),
        (1, _, Ok(n)) => Bson::Int64(n),
        (2, ..) => Bson::Double(text.parse().unwrap()),
        _ => Bson::Decimal128(text.parse().unwrap()),
    })
}

fn scalar() -> impl Strategy<Value = Bson> {
    let extended = |json: serde_json::Value| Bson::try_from(json).unwrap();
    let id = || select(&["00", "7f", "80"][..]).prop_map(|byte| byte.repeat(12));
    let subtype = select(vec![BinarySubtype::Generic, BinarySubtype::UserDefined(0x80)]);
    prop_oneof![
        4 => number(),
        2 => text().prop_map(Bson::String),
        1 => text().prop_map(Bson::Symbol),
        1 => text().prop_map(Bson::JavaScriptCode),
        1 => select(vec![Bson::MinKey, Bson::Undefined, Bson::Null, Bson::MaxKey, true.into(), false.into()]),
        1 => select(&[i64::MIN, -1, 0, 1, i64::MAX][..]).prop_map(|time| bson::DateTime::from_millis(time).into()),
        1 => proptest::array::uniform2(select(&[0, 1, u32::MAX][..])).prop_map(|[time, increment]| bson::Timestamp { time, increment }.into()),
        1 => (subtype, text()).prop_map(|(subtype, text)| bson::Binary { subtype, bytes: text.into() }.into()),
        1 => id().prop_map(move |id| extended(serde_json::json!({"$oid": id}))),
        1 => (name(), select(&["", "i", "m"][..])).prop_map(move |(pattern, options)| {
            extended(serde_json::json!({"$regularExpression": {"pattern": pattern, "options": options}}))
        }),
        1 => (text(), id()).prop_map(move |(name, id)| {
            extended(serde_json::json!({"$dbPointer": {"$ref": name, "$id": {"$oid": id}}}))
        }),
        1 => (text(), number()).prop_map(|(code, n)| bson::JavaScriptCodeWithScope { code, scope: doc! {"n": n} }.into()),
    ]
}

fn value() -> impl Strategy<Value = Bson> {
    scalar().prop_recursive(2, 4, 2, |inner| {
        let document = vec((name(), inner.clone()), 0..3).prop_map(|fields| bson::Document::from_iter(fields).into());
        prop_oneof![vec(inner, 0..3).prop_map(Bson::Array), document]
    })
}

/// The form that a computed value has.
fn built<'a>(value: Value<'a>, arena: &'a Arena) -> Value<'a> {
    match value {
        Value::Array(items) => Value::array(items.iter().map(|item| built(item, arena)), arena),
        Value::Document(fields) => Value::document(fields.iter().map(|it| (it.name, built(it.value, arena))), arena),
        _ => value,
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn order_key_and_hash_agree(values in vec(value(), 40), is_collated in any::<bool>()) {
        let (arena, bytes) = (Arena::new(), doc! {"all": values}.to_vec().unwrap());
        let collation = match is_collated {
            true => Collation::parse(dumpq::syntax::value(b"{locale: 'en', strength: 1, numericOrdering: true}").unwrap()).unwrap(),
            false => Collation::BINARY,
        };
        let stored = Document::raw(&bytes).get("all").as_array().unwrap();
        let values = stored.iter().flat_map(|value| [value, built(value, &arena)]);
        let values: Vec<_> = values.map(|value| (value, key::to_vec(value, collation), hash::of(&value, collation))).collect();
        for (a, a_key, a_hash) in &values {
            for (b, b_key, b_hash) in &values {
                let order = compare(*a, *b, collation);
                prop_assert_eq!(a_key.cmp(b_key), order, "{:?} and {:?}", a, b);
                prop_assert_eq!(equal(*a, *b, collation), order == Ordering::Equal, "{:?} and {:?}", a, b);
                prop_assert!(order.is_ne() || a_hash == b_hash, "{:?} and {:?} hash apart", a, b);
                prop_assert!(order.is_eq() || !b_key.starts_with(a_key), "the key of {:?} begins that of {:?}", a, b);
            }
        }
    }
}

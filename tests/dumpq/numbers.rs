//! Properties of decimals and of the order of numbers, and the operators whose results are random.

use std::collections::HashSet;

use dumpq::value::{Collation, Decimal, Value, compare, hash, key};
use proptest::prelude::*;

use crate::support::{Scratch, seeded};

/// Any length of coefficient, mostly with the exponents of everyday numbers.
fn decimal() -> impl Strategy<Value = Decimal> {
    let exponent = prop_oneof![4 => -4..2, 2 => -40..40, 1 => -360..320, 1 => -6176..-6140, 1 => 6080..=6111];
    (any::<bool>(), any::<u128>(), 0..=34u32, exponent)
        .prop_map(|(negative, bits, digits, exponent)| (negative, bits % 10u128.pow(digits), exponent))
        .prop_map(|(negative, coefficient, exponent)| Decimal::from_parts(negative, coefficient, exponent))
}

fn double() -> impl Strategy<Value = f64> {
    let scaled = (any::<i64>(), 0..64, -130..70).prop_map(|(n, shift, power)| (n >> shift) as f64 * 2f64.powi(power));
    prop_oneof![scaled, any::<u64>().prop_map(f64::from_bits), (-9999..9999).prop_map(|cents| f64::from(cents) / 100.0)]
}

/// A double, and the numbers of every type that lie closest to it.
fn neighbours(x: f64) -> Vec<Value<'static>> {
    let mut numbers = vec![Value::Int(x as i32)];
    numbers.extend([x.next_down(), x, x.next_up()].map(Value::Double));
    numbers.extend([-1, 0, 1].map(|step| Value::Long((x as i64).saturating_add(step))));
    let mut decimals: Vec<_> = numbers.iter().flat_map(|&number| Decimal::for_comparison(number)).collect();
    decimals.extend(Decimal::from_number(Value::Double(x)));
    if let Some((_, _, exponent)) = Decimal::parse(&format!("{x:.33e}")).and_then(Decimal::parts) {
        decimals.extend([true, false].map(|negative| decimals[2] + Decimal::from_parts(negative, 1, exponent)));
    }
    numbers.extend(decimals.into_iter().map(Value::Decimal));
    numbers
}

fn reference(x: Decimal) -> dec::Decimal128 {
    x.to_string().parse().unwrap()
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn keys_and_hashes_agree_with_how_numbers_compare(x in double(), other in decimal()) {
        let mut numbers = neighbours(x);
        numbers.extend([other, Decimal::NAN, Decimal::INFINITY, -Decimal::INFINITY].map(Value::Decimal));
        numbers.extend([other.to_f64(), f64::NAN, f64::INFINITY, -0.0].map(Value::Double));
        let keys: Vec<_> = numbers.iter().map(|&number| key::to_vec(number, Collation::BINARY)).collect();
        for (&a, a_key) in numbers.iter().zip(&keys) {
            for (&b, b_key) in numbers.iter().zip(&keys) {
                prop_assert_eq!(a_key.cmp(b_key), compare(a, b, Collation::BINARY), "{:?} and {:?}", a, b);
                let [a_hash, b_hash] = [a, b].map(|number| hash::of(&number, Collation::BINARY));
                prop_assert!(a_key != b_key || a_hash == b_hash, "{:?} and {:?}", a, b);
            }
        }
    }

    #[test]
    fn numbers_are_spelled_with_their_shortest_digits(n in any::<i64>(), shift in 0..64, places in 0..9) {
        let n = n >> shift;
        prop_assert_eq!(Value::Long(n).to_string(), n.to_string());
        let short = n as f64 / 10f64.powi(places);
        // Outside this range there is an exponent.
        for x in [short.next_down(), short, short.next_up()].into_iter().filter(|x| (1e-4..1e6).contains(&x.abs())) {
            prop_assert_eq!(Value::Double(x).to_string(), format!("{x:?}"));
        }
    }

    #[test]
    fn decimal_arithmetic_agrees_with_decnumber(a in decimal(), b in decimal()) {
        let (x, y) = (reference(a), reference(b));
        for (ours, theirs) in [(a + b, x + y), (a - b, x - y), (a - a, x + -x), (a * b, x * y), (a / b, x / y)] {
            prop_assert_eq!(ours.to_string(), theirs.to_string());
        }
        if !(x % y).is_nan() {
            prop_assert_eq!((a % b).to_string(), (x % y).to_string());
        }
        prop_assert_eq!(Some(a.compare(b)), x.partial_cmp(&y));
    }

    #[test]
    fn decimals_are_spelled_and_read_as_the_bson_crate_does(x in decimal()) {
        let text = bson::Decimal128::from_bytes(x.to_bytes()).to_string();
        prop_assert_eq!(x.to_string(), text.as_str());
        prop_assert_eq!(Decimal::parse(&text).unwrap().to_bytes(), x.to_bytes());
        prop_assert_eq!(x.to_f64().to_bits(), text.parse::<f64>().unwrap().to_bits());
    }

    #[test]
    fn doubles_become_correctly_rounded_decimals(x in double().prop_filter("finite", |x| x.is_finite() && *x != 0.0)) {
        let rounded = |places: usize| Decimal::parse(&format!("{x:.places$e}")).unwrap();
        prop_assert_eq!(Decimal::from_number(Value::Double(x)).unwrap().to_bytes(), rounded(14).to_bytes());
        prop_assert!(Decimal::for_comparison(Value::Double(x)).unwrap().compare(rounded(33)).is_eq());

        let exact: dec::Decimal<260> = format!("{x:.770e}").parse().unwrap();
        let nearest: dec::Decimal<260> = rounded(33).to_string().parse().unwrap();
        prop_assert_eq!(Some(rounded(33).compare_to_double(x)), nearest.partial_cmp(&exact));
    }
}

#[test]
fn random_operators_give_each_document_its_own_value() {
    for operator in ["$rand", "$createUUID", "$createObjectId"] {
        let pipeline = format!(r#"{{"$project": {{"drawn": {{"{operator}": {{}}}}}}}}"#);
        let output = Scratch::default().pipe(&[&pipeline], "{}\n".repeat(100)).text();
        assert_eq!(output.lines().collect::<HashSet<_>>().len(), 100, "{operator}");
    }
}

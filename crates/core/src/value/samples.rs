//! Values for tests, here and in other crates.
#![allow(clippy::unwrap_used, reason = "only tests call these")]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::json::{self, Mode};
use super::write;

/// The same cases in every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// What `write` appends.
pub fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}

/// The msgpack of a value written in the protocol's JSON.
pub fn packed(text: &str) -> Vec<u8> {
    written(|out| json::parse(text.as_bytes(), Mode::Tagged, out).unwrap())
}

/// A checked value in the protocol's JSON.
pub fn shown(value: &[u8]) -> String {
    String::from_utf8(written(|out| json::write(value, out))).unwrap()
}

/// Any value, in shortest form and with one NaN.
pub fn any_value() -> impl Strategy<Value = Vec<u8>> {
    let one_nan = |value: f64| if value.is_nan() { f64::NAN } else { value };
    let scalar = prop_oneof![
        Just(written(write::nil)),
        any::<bool>().prop_map(|value| written(|out| write::bool(out, value))),
        (any::<i64>(), 0..64).prop_map(|(value, by)| written(|out| write::int(out, value >> by))),
        any::<u64>().prop_map(|value| written(|out| write::uint(out, value))),
        prop::num::f64::ANY.prop_map(move |value| written(|out| write::float(out, one_nan(value)))),
        r"-?[1-9][0-9]{0,30}\.[0-9]{1,9}0"
            .prop_map(|text| written(|out| write::decimal(out, &text))),
        "(?s).{0,40}|\nend\n".prop_map(|value| written(|out| write::text(out, &value))),
        any::<Vec<u8>>().prop_map(|value| written(|out| write::bytes(out, &value))),
    ];
    scalar.prop_recursive(4, 40, 18, |inner| {
        let list = prop::collection::vec(inner.clone(), 0..18).prop_map(|items| {
            [written(|out| write::list(out, items.len())), items.concat()].concat()
        });
        let keys = r"\$bytes|\$float|\$map|.{0,3}";
        let map = prop::collection::btree_map(keys, inner, 0..3).prop_map(|entries| {
            written(|out| {
                write::map(out, entries.len());
                for (key, value) in entries.iter().rev() {
                    write::text(out, key);
                    out.extend(value);
                }
            })
        });
        prop_oneof![list, map]
    })
}

use polybolt_core::value::samples::packed;
use proptest::prelude::*;

use super::*;
use crate::table::IntervalUnit;

/// The JSON value as the column would be given it.
fn stored(json: &str, kind: &ColumnType, rules: CastRules) -> Result<String, CastError> {
    let (mut data, mut text) = (Vec::new(), Vec::new());
    cast(&packed(json), kind, rules, &mut data)?.datum(&data).write_text(&mut text);
    Ok(String::from_utf8(text).unwrap())
}

#[track_caller]
fn assert_casts<const N: usize>(
    kind: ColumnType,
    rules: CastRules,
    cases: [(&str, Result<&str, CastError>); N],
) {
    for (json, expected) in cases {
        assert_eq!(stored(json, &kind, rules), expected.map(str::to_owned), "{json} as {kind:?}");
    }
}

const EXACT: CastRules = CastRules { epoch: None, round: false };
const ROUND: CastRules = CastRules { epoch: None, round: true };
const NOT_A_NUMBER: CastError = CastError::NotA("a number");

fn float(single: bool) -> ColumnType {
    ColumnType::Float { single, infinite: true, nan: true }
}

#[test]
fn an_integer_may_be_spelled_in_any_way_that_loses_nothing() {
    let cases = [
        (r#"" +007 ""#, Ok("7")),
        (r#""-1.20e2""#, Ok("-120")),
        (r#""-0.0""#, Ok("0")),
        (r#""9007199254740993""#, Ok("9007199254740993")),
        (r#""9223372036854775808""#, Err(CastError::OutOfRange)),
        (r#""1e2000000000""#, Err(CastError::OutOfRange)),
        (r#""1e-2000000000""#, Err(CastError::Inexact)),
        ("1e300", Err(CastError::OutOfRange)),
        (r#""1,000""#, Err(NOT_A_NUMBER)),
        (r#""0x10""#, Err(NOT_A_NUMBER)),
        (r#"".""#, Err(NOT_A_NUMBER)),
        ("true", Err(NOT_A_NUMBER)),
    ];
    assert_casts(ColumnType::signed(64, false), EXACT, cases);
    let cases = [("0.5", Ok("1")), ("-0.05", Ok("0")), ("127.5", Err(CastError::OutOfRange))];
    assert_casts(ColumnType::signed(8, false), ROUND, cases);
}

#[test]
fn a_decimal_must_fit_its_digits() {
    let kind = || ColumnType::decimal(Some((5, 2)));
    let cases = [
        (r#""999.9900""#, Ok("999.99")),
        (r#""-5e-2""#, Ok("-0.05")),
        ("100", Ok("100")),
        ("0", Ok("0")),
        ("1000", Err(CastError::OutOfRange)),
        ("0.30000000000000004", Err(CastError::Inexact)),
    ];
    assert_casts(kind(), EXACT, cases);
    assert_casts(
        kind(),
        ROUND,
        [("999.994", Ok("999.994")), ("999.995", Err(CastError::OutOfRange))],
    );
    let cases = [(r#""1.50""#, Ok("1.50")), (r#""1e1001""#, Err(CastError::OutOfRange))];
    assert_casts(ColumnType::decimal(None), EXACT, cases);
}

#[test]
fn a_float_must_give_back_the_digits_that_it_was_given() {
    let cases = [
        (r#""0.10000000000000001""#, Ok("0.1")),
        (r#""0.10000000000000002""#, Ok("0.10000000000000002")),
        (r#""0.10000000000000003""#, Ok("0.10000000000000003")),
        (r#""0.100000000000000001""#, Err(CastError::Inexact)),
        (r#""9007199254740993""#, Err(CastError::Inexact)),
        (r#""1e999""#, Err(CastError::OutOfRange)),
        (r#""1e-999""#, Err(CastError::Inexact)),
        (r#""-inf""#, Ok("-Infinity")),
    ];
    assert_casts(float(false), EXACT, cases);
    let cases = [
        ("0.1", Ok("0.10000000149011612")),
        ("0.10000000149011612", Ok("0.10000000149011612")),
        ("16777217", Err(CastError::Inexact)),
        ("1e39", Err(CastError::OutOfRange)),
    ];
    assert_casts(float(true), EXACT, cases);
}

#[test]
fn times_are_moved_to_utc_and_never_cut() {
    let kind = || ColumnType::Timestamp { digits: 3, zoned: false, wide: false };
    let cases = [
        (r#""2026-01-01T01:00:00.120+02:00""#, Ok("2025-12-31 23:00:00.12")),
        (r#""9999-12-31 23:59:59Z""#, Ok("9999-12-31 23:59:59")),
        (r#""2026-01-31""#, Ok("2026-01-31 00:00:00")),
        (r#""2026-01-31T00:00:00.0001""#, Err(CastError::Inexact)),
        (r#""0000-01-01""#, Err(CastError::OutOfRange)),
        (r#""20260131""#, Err(CastError::NoEpoch)),
    ];
    assert_casts(kind(), EXACT, cases);
    for text in
        ["01/02/2026", "2026-02-30", "2026-01-01T00:00[Europe/Paris]", "2016-12-31T23:59:60Z"]
    {
        assert!(
            matches!(stored(&format!("{text:?}"), &kind(), EXACT), Err(CastError::NotA(_))),
            "{text}"
        );
    }
    let cases = [
        ("-1.5", Ok("1969-12-31 23:59:58.5")),
        (r#""1769860800.123""#, Ok("2026-01-31 12:00:00.123")),
        ("18446744073709551615", Err(CastError::OutOfRange)),
    ];
    assert_casts(kind(), CastRules { epoch: Some(Epoch::Seconds), round: false }, cases);
}

#[test]
fn no_column_gets_the_wrappers_of_the_wire() {
    let nested = (r#"{"raw": {"$bytes": "AP8="}, "mean": NaN}"#, r#"{"raw":"AP8=","mean":null}"#);
    let kinds = [
        ColumnType::Json,
        ColumnType::JsonOfDoubles,
        ColumnType::JsonOrNumber,
        ColumnType::text(true),
        ColumnType::Any { converts: false },
    ];
    for kind in kinds {
        let infinite = ("[-Infinity]", Err(CastError::Infinite));
        assert_casts(kind, EXACT, [(nested.0, Ok(nested.1)), ("NaN", Ok("NULL")), infinite]);
    }
    assert_casts(ColumnType::Json, EXACT, [(r#"{"$bytes": "AP8="}"#, Ok(r#""AP8=""#))]);
}

#[test]
fn bytes_fill_a_bit_field_from_the_highest() {
    let cases = [
        (r#"{"$bytes": "AQI="}"#, Ok("258")),
        (r#"{"$bytes": "BAA="}"#, Err(CastError::OutOfRange)),
    ];
    assert_casts(ColumnType::BitField { length: 10 }, EXACT, cases);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_float_survives_as_text_and_as_a_decimal(number in proptest::num::f64::NORMAL) {
        for kind in [float(false), ColumnType::decimal(None)] {
            for json in [format!("{number:e}"), format!("\"{number}\"")] {
                prop_assert_eq!(stored(&json, &kind, EXACT).unwrap().parse(), Ok(number));
            }
        }
    }

    #[test]
    fn no_text_panics_a_time_or_a_range(
        texts in prop::collection::vec(
            r#"([-+.:, PTYMDHSZé\[\](){}"\\]|[0-9]{1,2}|9{9,32}|2024-01-31| (days|ago|BC|UTC|PM|millennia)){0,9}"#,
            40,
        ),
        round: bool,
    ) {
        let timestamp = ColumnType::Timestamp { digits: 6, zoned: true, wide: true };
        let kinds = [
            ColumnType::Interval(IntervalUnit::Day),
            ColumnType::Duration { digits: 3 },
            ColumnType::Clock { digits: 3, zoned: true },
            ColumnType::Range { bound: Box::new(timestamp.clone()), many: round },
            ColumnType::BitField { length: 64 },
            ColumnType::JsonOfDoubles,
            ColumnType::Pairs,
            timestamp,
        ];
        for (text, kind) in texts.iter().flat_map(|text| kinds.iter().map(move |kind| (text, kind))) {
            let json = serde_json::Value::from(&**text).to_string();
            let written = stored(&json, kind, CastRules { epoch: None, round }).unwrap_or_default();
            prop_assert!(written.len() < 500);
        }
    }

    #[test]
    fn no_text_panics_a_cast(text in "[-+]?[0-9]{0,40}[.]?[0-9]{0,70}([eE]-?[0-9]{1,11})?|.{0,9}", round: bool) {
        let json = serde_json::Value::from(text).to_string();
        let kinds = [
            ColumnType::signed(64, true),
            ColumnType::decimal(Some((3, -2))),
            ColumnType::decimal(Some((2, 5))),
            ColumnType::Number,
            float(true),
            ColumnType::Date { wide: true },
            ColumnType::Timestamp { digits: 0, zoned: true, wide: true },
            ColumnType::Clock { digits: 0, zoned: false },
        ];
        for (kind, epoch) in kinds.iter().flat_map(|kind| [(kind, None), (kind, Some(Epoch::Days))]) {
            let written = stored(&json, kind, CastRules { epoch, round }).unwrap_or_default();
            prop_assert!(written.len() < 2100);
        }
    }
}

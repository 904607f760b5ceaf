use serde_json::json;

use super::*;
use crate::yaml::load;

fn as_json(text: &str) -> Result<serde_json::Value, String> {
    load(text).map_err(|all| all[0].to_string())?.to_json().map_err(|error| error.to_string())
}

#[track_caller]
fn fails(text: &str, wanted: &str) {
    let error = as_json(text).unwrap_err();
    assert!(error.contains(wanted), "{error}");
}

#[test]
fn scalars_are_typed_by_their_look_and_never_rounded() {
    let text =
        "[~, true, no, -7, 18446744073709551615, 0x1f, 1.0, 1e3, 01234, '1', !!str 2, inf, 1.2.3]";
    let wanted =
        json!([null, true, "no", -7, u64::MAX, 31, 1.0, 1000.0, "01234", "1", "2", "inf", "1.2.3"]);
    assert_eq!(as_json(text), Ok(wanted));
    fails("18446744073709551616", "does not fit in 64 bits");
    fails("-.inf", "not a finite number");
    fails("1e999", "not a finite number");
    fails("!!int many", "not of the type");
    fails("!ruby/object x", "unknown tag");
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}";
    assert_eq!(as_json(text).unwrap()["c"], json!({"x": 3, "y": 1, "z": 2}));
    fails("<<: text", "merges only maps");
}

#[test]
fn anchors_may_be_kept_under_x_keys() {
    let text = format!("x-base: &base {{command: run}}\n{}", with_bolt("<<: *base"));
    assert_eq!(process(&text).command, ["run"]);
}

#[test]
fn nothing_in_a_file_is_passed_over() {
    fails("a: 1\nb: 2\n'a': 3", "3:1: error: the key `a` is given twice");
    fails("a: 1\n---\nb: 2", "3:1: error: a second document");
    fails("a: 1\n\0b: 2", "2:1: error: the file holds a NUL");
    fails("[a]: 1", "a key cannot be a list");
    assert_eq!(as_json("---\na: 1\n---\n"), Ok(json!({"a": 1})));
    refused("name: t\nspouts:\n\ta: 1", "indent with spaces");
    refused("name:\u{a0}t\nspouts: {}", "no-break spaces");
}

#[test]
fn depth_size_and_alias_expansion_are_limited() {
    let nested =
        |depth: usize, core: &str| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(as_json(&nested(64, "")).is_ok());
    fails(&nested(65, ""), "nest more than 64 deep");
    fails(&"- ".repeat(100_000), "nest more than 64 deep");
    fails(&format!("- &a {}\n- {}", nested(40, ""), nested(40, "*a ")), "nest more than 64 deep");
    fails("&a [*a ]", "holds itself");
    fails(&"#".repeat(MAX_FILE_BYTES + 1), "larger than 1 MiB");
    let doubling: String = (1..40).map(|n| format!("- &a{n} [*a{0} , *a{0} ]\n", n - 1)).collect();
    fails(&format!("- &a0 x\n{doubling}"), "aliases expand to more than 16 MiB");
}

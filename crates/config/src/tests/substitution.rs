use serde_json::json;

use super::*;

fn configured(value: &str) -> serde_json::Value {
    process(&with_bolt(&format!("command: x\nconfig:\n  it: {value}"))).conf["it"].clone()
}

#[test]
fn references_are_replaced_once_and_inside_strings_only() {
    for (written, wanted) in [
        ("a${THREE}b${THREE}", "a3b3"),
        ("${UNSET:-x:-y}", "x:-y"),
        ("${EMPTY:-default}", "default"),
        ("${EMPTY}", ""),
        ("${THREE}", "3"),
        ("$${THREE} $THREE $$ $", "${THREE} $THREE $$ $"),
        ("${AWKWARD}", "it's \"a\": [b] # ${THREE}"),
        ("${file:key.txt}", "first-line\r\nsecond-line"),
        ("x # ${UNSET}", "x"),
    ] {
        assert_eq!(configured(written), wanted);
    }
}

#[test]
fn a_substituted_string_may_stand_for_a_number_or_a_duration() {
    let process = process(&with_bolt("command: x\nconcurrency: ${THREE}\ntimeout: ${PERIOD}"));
    assert_eq!((process.concurrency, process.timeout.as_millis()), (3, 250));
    assert_eq!(configured("!!int ${THREE}"), json!(3));
}

#[test]
fn a_substituted_value_stays_in_its_word_of_a_command() {
    let command = |line: &str| process(&with_bolt(&format!("command: {line}"))).command;
    let awkward = "it's \"a\": [b] # ${THREE}";
    assert_eq!(
        command("run ${AWKWARD} ${EMPTY} \"${EMPTY}\" -n'${THREE}'"),
        ["run", awkward, "", "-n3"]
    );
    assert_eq!(command("${LAUNCH}"), ["python3", "-u", "my bolt.py"]);
}

#[test]
fn a_reference_that_cannot_be_resolved_is_one_error() {
    for (written, wanted) in [
        ("${UNSET}", "the variable `UNSET` is not set"),
        ("${THREE", "has no `}`"),
        ("${a.b}", "names neither a variable nor a file"),
        ("${}", "names neither a variable nor a file"),
        ("${UNSET:-${THREE}}", "cannot hold another"),
        ("${file:absent}", "cannot read `absent`"),
        ("${file:huge}", "larger than 1 MiB"),
        (&"${file:full}".repeat(20), "adds more than 16 MiB"),
    ] {
        refused(&after_lines(&format!("drain_timeout: {written}")), wanted);
    }
    refused(&after_lines("drain_timeout: ${THREE}"), "not the value of `${THREE}`");
    refused(&after_lines("config: {a: ${THREE}}"), "put a value with `${` in quotes");
}

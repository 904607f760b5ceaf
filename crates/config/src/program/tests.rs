use std::io;

use polybolt_core::Secret;
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::Topology;
use crate::limits::MAX_STEPS;

const SOURCE: &str = r#"var t = new Topology("demo");
var lines = t.Spout("in", new() { File = new() { Path = "in.txt" } });
var split = t.Bolt<Split>("split", new()
{
    Inputs = [lines],
    Config = new() { ["db.password"] = "horse-battery" }, HoldTimeout = "soon",
});
var other = "nowhere";
"#;

struct Machine;

impl Environment for Machine {
    fn variable(&self, name: &str) -> Option<String> {
        (name == "TASKS").then(|| "3".to_owned())
    }

    fn file(&self, path: &Path) -> io::Result<String> {
        let is_source = path == Path::new("/work/t.cs");
        is_source.then(|| SOURCE.to_owned()).ok_or(io::ErrorKind::NotFound.into())
    }
}

fn check(description: &str) -> Result<Described, DescriptionError> {
    let (command, secrets) = (["/${odd}/t".to_owned()], ["staple", "unused"].map(Secret::new));
    BuilderProgram { command: &command, folder: Path::new("/work"), secrets: &secrets }
        .check(description, &Machine)
}

fn step(line: usize, path: &[&str], value: Json) -> Json {
    let class = path.len() == 2 && path[0] == "bolts";
    json!({"path": path, "value": value, "class": class, "file": "t.cs", "line": line})
}

/// The first two lines of `SOURCE`, and then these steps.
fn description(more: &[Json]) -> String {
    let start = [
        step(1, &[], json!({"name": "demo"})),
        step(2, &["spouts", "in"], json!({"file": {"path": "in.txt"}})),
    ];
    json!({"version": 1, "steps": ([&start, more].concat())}).to_string()
}

fn split(keys: Json) -> Json {
    step(3, &["bolts", "split"], keys)
}

fn shown(description: &str) -> Vec<String> {
    let Described { diagnostics, sources, .. } = check(description).unwrap();
    diagnostics.iter().map(|(file, found)| found.render("t.cs", &sources[file])).collect()
}

fn headlines(more: &[Json]) -> Vec<String> {
    shown(&description(more)).iter().map(|text| text.lines().next().unwrap().into()).collect()
}

#[test]
fn a_class_is_the_program_told_its_name_and_strings_are_substituted() {
    let more = [
        split(json!({"inputs": ["in"], "config": {"code": "007", "n": 7, "dsn": "a staple"}})),
        step(8, &["bolts", "split", "parallelism"], json!("${TASKS}")),
    ];
    let Topology { plan, secrets, .. } = check(&description(&more)).unwrap().topology.unwrap();
    let (bolt, process) = (&plan.components[1], plan.components[1].process().unwrap());
    assert_eq!(process.command, ["/${odd}/t"]);
    assert_eq!(process.env[PROGRAM_VARIABLE], "serve:split");
    assert_eq!((&process.conf["code"], &process.conf["n"]), (&json!("007"), &json!(7)));
    assert_eq!(bolt.parallelism, 3);
    assert_eq!(secrets, [Secret::new("staple")]);
}

#[test]
fn a_value_is_found_inside_its_call_and_a_secret_beside_it_is_hidden() {
    let config = json!({"db.password": "horse-battery"});
    let bolt = split(json!({"inputs": ["in"], "config": config, "hold_timeout": "soon"}));
    let [error] = &shown(&description(&[bolt]))[..] else { unreachable!() };
    assert!(error.starts_with("t.cs:6:74: error: `hold_timeout` must be a duration"), "{error}");
    assert!(error.contains(r#"= "***" }, HoldTimeout"#), "{error}");
}

#[test]
fn a_computed_value_takes_its_keys_place_and_an_unreadable_file_keeps_the_line() {
    let [error] = &headlines(&[split(json!({"inputs": ["nowhere"]}))])[..] else { unreachable!() };
    assert!(error.starts_with("t.cs:5:5: error:"), "{error}");

    let mut elsewhere = step(40, &["drain_timeout"], json!(5));
    elsewhere["file"] = json!("/gone.cs");
    assert!(headlines(&[elsewhere])[0].starts_with("t.cs:40:1: error: `drain_timeout` must be"));
}

#[test]
fn every_error_of_one_call_is_reported() {
    let bolt = split(json!({"inputs": ["in"], "tick": "${UNSET}", "timeout": 1, "colour": 2}));
    assert_eq!(headlines(&[bolt]).len(), 3);
}

#[test]
fn nothing_is_overwritten_or_rounded_in_silence() {
    let bolt = || split(json!({"inputs": ["in"]}));
    assert_eq!(headlines(&[bolt(), bolt()]), ["t.cs:3:5: error: `split` is given twice"]);
    let both = split(json!({"inputs": ["in"], "command": "true"}));
    assert!(headlines(&[both])[0].ends_with("`split` has both a class and a `command`"));

    let with_config =
        |config| description(&[step(8, &["config"], json!("?"))]).replace("\"?\"", config);
    assert!(shown(&with_config(r#"{"a": 1, "a": 2}"#))[0].contains("`a` is given twice"));
    assert!(shown(&with_config(r#"{"a": 18446744073709551616}"#))[0].contains("64 bits"));
}

#[test]
fn a_description_that_cannot_be_read_is_refused_without_being_quoted() {
    let deep = (0..64).fold(json!(1), |inner, _| json!([inner]));
    let many = vec![step(1, &["x"], json!(1)); MAX_STEPS];
    for (text, expected) in [
        (r#"{"version": 2, "steps": 0}"#.to_owned(), "version 2"),
        (r#"{"version": 1, "steps": "hunter2"}"#.to_owned(), "not as protocol"),
        (r#"{"version": 1, "steps": []}"#.to_owned(), "not as protocol"),
        (description(&[json!({"path": [], "file": "", "line": 1})]), "not as protocol"),
        (description(&[step(1, &["config"], deep)]), "64 levels"),
        (description(&many), "steps"),
    ] {
        let error = check(&text).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(13),
        ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn any_steps_give_a_plan_or_an_error(steps in prop::collection::vec((
        prop::sample::select(&[0, 3, 6, 9, usize::MAX][..]),
        prop::collection::vec(prop::sample::select(&["bolts", "spouts", "in", "command", "é", ""][..]), 0..4),
        prop::sample::select(&["null", "1", "\"é\"", "[[]]", "{}", r#"{"inputs": "in"}"#][..]),
    ), 0..5)) {
        let steps = steps.iter().map(|(line, path, value)| step(*line, path, value.parse().unwrap()));
        let text = description(&steps.collect::<Vec<_>>());
        prop_assert!(check(&text).unwrap().topology.is_some() || !shown(&text).is_empty());
    }
}

//! Holds the schema to the checker. At every place in the schema, the checker is given values that fit nowhere, and
//! what its errors ask for must be what the schema asks for. So a key, a word or a limit that is changed in one and
//! not in the other fails here.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::{Value as Json, json};

use super::{Shape, Table, keys};
use crate::tests::parsed;

/// Marks the place under test.
const HOLE: &str = "@";
const MISFITS: [&str; 3] = ["zzzzzz", "{zzzzzz: 1}", "{}"];
/// Stands for a name of the user's own. It is also a pick, as the keys of `where` must be.
const NAME: &str = "value";

type Demands = BTreeSet<String>;

/// One place: what the schema asks for there, and documents with a [`HOLE`] at it.
#[derive(Default)]
struct Place {
    demands: Demands,
    documents: Vec<Json>,
}

fn sorted<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(words)).join(" ")
}

/// The least that fits.
fn sample(shape: &Shape) -> Json {
    match shape {
        Shape::List(item) => sample(item),
        Shape::Any(shapes) => sample(&shapes[0]),
        Shape::Map(value) => json!({NAME: sample(value)}),
        Shape::Table(table) => samples(table, "").remove(0),
        _ => NAME.into(),
    }
}

/// The table with only what it needs, in each way that goes with `key`: some keys are read only beside others.
fn samples(table: &Table, key: &str) -> Vec<Json> {
    let mut all = vec![json!({})];
    for choices in table.needs.iter().filter(|choices| !choices.contains(&key)) {
        let chosen = table.keys.iter().filter(|(name, ..)| choices.contains(name));
        let with = |(name, shape, _): &super::Key| {
            let mut more = all.clone();
            more.iter_mut().for_each(|one| one[name] = sample(shape));
            more
        };
        all = chosen.flat_map(with).collect();
    }
    all
}

fn fill(document: &Json, value: &Json) -> Json {
    serde_json::from_str(&document.to_string().replace(&format!("{HOLE:?}"), &value.to_string()))
        .unwrap()
}

fn survey(shape: &Shape, path: &str, documents: &[Json], places: &mut BTreeMap<String, Place>) {
    let mut inside = |key: &str, shape: &Shape, tables: Vec<Json>| {
        let holed = tables.into_iter().flat_map(|mut table| {
            table[key] = HOLE.into();
            Vec::from_iter(documents.iter().map(|document| fill(document, &table)))
        });
        survey(shape, &format!("{path}/{key}"), &Vec::from_iter(holed), places);
    };
    let demands = match shape {
        Shape::Anything => return,
        Shape::List(item) => return survey(item, path, documents, places),
        Shape::Any(shapes) => {
            return shapes.iter().for_each(|shape| survey(shape, path, documents, places));
        }
        Shape::Nil | Shape::Text => vec![],
        Shape::Flag => vec!["a flag".into()],
        Shape::Count(most) => vec![format!("a whole number from 1 to {most}")],
        Shape::Size => vec!["a size".into()],
        Shape::Duration => vec!["a duration".into()],
        Shape::Word(words) => vec![format!("words: {}", sorted(words.iter().copied()))],
        Shape::Map(value) => {
            inside(NAME, value, vec![json!({})]);
            vec![]
        }
        Shape::Table(table) => {
            table.keys.iter().for_each(|(key, shape, _)| inside(key, shape, samples(table, key)));
            let needs =
                table.needs.iter().chain([&table.needs_some]).filter(|keys| !keys.is_empty());
            let needs = needs.map(|keys| format!("needs: {}", sorted(keys.to_vec())));
            needs.chain([format!("keys: {}", sorted(table.keys.iter().map(|key| key.0)))]).collect()
        }
    };
    let place = places.entry(path.to_owned()).or_default();
    place.demands.extend(demands);
    place.documents = documents.to_vec();
}

/// What the checker's errors ask for at the hole.
fn demands_of_checker(document: &Json, misfit: &str, patterns: &[Regex; 2]) -> Demands {
    let [quoted, scalar] = patterns;
    let names =
        |text: &str| sorted(quoted.captures_iter(text).map(|name| name.extract::<1>().1[0]));
    let (text, hole) = (format!("{document:#}"), format!("{HOLE:?}"));
    let line = text.lines().position(|line| line.contains(&hole)).unwrap() + 1;
    let errors = parsed(&text.replace(&hole, misfit)).diagnostics;
    let demands = errors.iter().filter(|error| error.at.line == line).filter_map(|error| {
        let (message, cure) = (&error.message, error.suggestion.as_deref().unwrap_or_default());
        if message.starts_with("unknown key") {
            Some(format!("keys: {}", names(cure)))
        } else if message.contains(" cannot be `zzzzzz`") {
            Some(format!("words: {}", names(cure)))
        } else if let Some((_, keys)) = message.split_once(" needs `").filter(|_| cure.is_empty()) {
            Some(format!("needs: {}", names(&format!("`{keys}"))))
        } else if message.contains("must be `true` or `false`") {
            Some("a flag".into())
        } else {
            scalar.find(message).map(|kind| kind.as_str().to_owned())
        }
    });
    demands.collect()
}

fn differences(topology: &Shape) -> Vec<String> {
    let patterns = ["`([^`]+)`", r"a size|a duration|a whole number from \d+ to \d+"];
    let patterns = patterns.map(|pattern| Regex::new(pattern).unwrap());
    let mut places = BTreeMap::new();
    survey(topology, "", &[HOLE.into()], &mut places);
    let differences = places.into_iter().filter_map(|(path, Place { mut demands, documents })| {
        // The checker tries these words first, and its errors name only the other form.
        demands.remove("words: auto");
        if demands.iter().any(|demand| demand.starts_with("keys")) {
            demands.remove("a flag");
        }
        let asked = documents.iter().flat_map(|document| {
            MISFITS.iter().flat_map(|misfit| demands_of_checker(document, misfit, &patterns))
        });
        let asked = Demands::from_iter(asked);
        (asked != demands).then(|| format!("{path}\n  checker: {asked:?}\n  schema:  {demands:?}"))
    });
    differences.collect()
}

#[test]
fn the_schema_asks_for_what_the_checker_does() {
    let differences = differences(&keys::topology());
    assert!(differences.is_empty(), "json_schema/keys.rs differs at\n{}", differences.join("\n"));
}

#[test]
fn a_missing_key_and_a_wrong_value_are_found() {
    let Shape::Table(mut top) = keys::topology() else { unreachable!() };
    top.keys.retain(|key| key.0 != "drain_timeout");
    top.keys.iter_mut().find(|key| key.0 == "max_frame_bytes").unwrap().1 = Shape::Duration;
    let found = differences(&Shape::Table(top));
    let places = Vec::from_iter(found.iter().map(|text| text.lines().next().unwrap()));
    assert_eq!(places, ["", "/max_frame_bytes"]);
}

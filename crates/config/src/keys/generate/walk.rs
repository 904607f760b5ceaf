//! Finds the maps that are nested in the table.

use crate::keys::spec::{KeySpec, MapSpec, ValueType};

/// A builder sets these top-level keys through its constructor and its `spout`, `bolt` and `sink` methods.
const SET_BY_METHODS: [&str; 4] = ["name", "spouts", "bolts", "sinks"];

/// The maps with known keys that a value may be or hold, without those nested in them.
pub(super) fn maps_in(value: ValueType) -> Vec<&'static MapSpec> {
    match value {
        ValueType::Map(map) => vec![map],
        ValueType::ListOf(inner) | ValueType::MapOf(inner) => maps_in(*inner),
        ValueType::AnyOf(choices) => choices.iter().copied().flat_map(maps_in).collect(),
        _ => Vec::new(),
    }
}

/// This map and all that are nested in it, depth first. One that stands in several places comes several times.
pub(super) fn all_maps(map: &'static MapSpec) -> Vec<&'static MapSpec> {
    let nested = map.keys().flat_map(|key| maps_in(key.value)).flat_map(all_maps);
    [map].into_iter().chain(nested).collect()
}

pub(super) fn map_named(topology: &'static MapSpec, name: &str) -> &'static MapSpec {
    let found = all_maps(topology).into_iter().find(|map| map.name == name);
    found.unwrap_or_else(|| panic!("the table has no map named {name}"))
}

/// The keys of a map that a builder takes by name.
pub(super) fn builder_keys(map: &MapSpec) -> Vec<KeySpec> {
    let implied: &[&str] = match map.name {
        "Topology" => &SET_BY_METHODS,
        // An input is made from the component that it reads.
        "Input" => &["from"],
        _ => &[],
    };
    map.keys().filter(|key| !implied.contains(&key.name)).collect()
}

/// The items in their order, without repeats.
pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

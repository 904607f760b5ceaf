//! The Ruby builder's signatures in RBS, and the few methods that `method_missing` cannot supply.

use super::walk::{builder_keys, distinct, map_named};
use crate::keys::spec::ValueType::*;
use crate::keys::spec::{KeySpec, MapSpec, Presence, ValueType};

/// Methods that every Ruby object has, and that a key might be named after. `timeout` comes with its library.
const OBJECT_METHODS: &str = "abort binding caller catch clone display dup eval exec exit extend fail \
    fork format freeze hash lambda load loop method methods open print proc raise rand require \
    select send sleep spawn system tap test then throw timeout trap warn";

const TOP_LEVEL: &[&str] = &["Topology"];
const COMPONENTS: &[&str] = &["Spout", "Bolt", "Sink"];

fn is_object_method(key: &KeySpec) -> bool {
    OBJECT_METHODS.split_whitespace().any(|name| name == key.name)
}

/// The keys whose methods a class or module has: `Topology`, `Part`, or the `Keys` that both include.
fn keys_of(topology: &'static MapSpec, owner: &str) -> Vec<KeySpec> {
    let maps = match owner {
        "Topology" => TOP_LEVEL.to_vec(),
        "Part" => COMPONENTS.to_vec(),
        "Keys" => [TOP_LEVEL, COMPONENTS].concat(),
        _ => panic!("the Ruby builder has no class or module {owner}"),
    };
    let keys = maps.into_iter().flat_map(|name| builder_keys(map_named(topology, name)));
    keys.filter(|key| is_object_method(key) == (owner == "Keys")).collect()
}

/// A method for each key that would otherwise call the method of `Object` with that name.
pub(super) fn overrides(topology: &'static MapSpec) -> String {
    let names = distinct(keys_of(topology, "Keys").iter().map(|key| key.name));
    let define = |name| format!("      def {name}(...) = set(:{name}, ...)\n");
    names.into_iter().map(define).collect::<Vec<_>>().concat()
}

/// A key that takes different values on spouts, bolts and sinks gets an overload for each.
pub(super) fn signatures(topology: &'static MapSpec, owner: &str) -> String {
    let indent = if owner == "Topology" { "    " } else { "      " };
    let keys = keys_of(topology, owner);
    let mut text = String::new();
    for name in distinct(keys.iter().map(|key| key.name)) {
        let same_name = keys.iter().filter(|key| key.name == name);
        let overloads = distinct(same_name.map(|key| format!("({}) -> self", parameters(key))));
        text += &format!("{indent}def {name}: {}\n", overloads.join(" | "));
    }
    text
}

fn parameters(key: &KeySpec) -> String {
    match (key.name, key.value) {
        ("kafka" | "sql", _) => "**setting keys".into(),
        ("inputs", _) => list_parameter("input"),
        ("outputs", _) => list_parameter("name | keys"),
        (_, Command) => list_parameter("name | _ToPath"),
        (_, ListOf(item)) => list_parameter(&rbs_type(*item)),
        (_, Map(map)) => map.keys().map(keyword).collect::<Vec<_>>().join(", "),
        // A call with no argument sets `true`.
        (_, Flag | AnyOf([Flag, ..])) => format!("?({}) value", rbs_type(key.value)),
        (_, value) => format!("{} value", rbs_type(value)),
    }
}

/// Several arguments stand for a list.
fn list_parameter(item: &str) -> String {
    format!("*({item} | Array[{item}]) values")
}

fn keyword(key: KeySpec) -> String {
    let mark = if key.presence == Presence::Required { "" } else { "?" };
    format!("{mark}{}: {}", key.name, rbs_type(key.value))
}

fn rbs_type(value: ValueType) -> String {
    match value {
        Anything => "setting".into(),
        Nil => "nil".into(),
        Text | Word(_) => "name".into(),
        Path => "String | _ToPath".into(),
        Command => "name | Array[name | _ToPath]".into(),
        Flag => "bool".into(),
        // `count` includes text, and so a word such as `:auto`.
        Count(_) | Size | AnyOf([Count(_), Word(_)]) => "count".into(),
        Duration => "duration".into(),
        ListOf(item) => format!("{0} | Array[{0}]", rbs_type(*item)),
        MapOf(_) | Map(_) => "keys".into(),
        AnyOf(choices) => distinct(choices.iter().copied().map(rbs_type)).join(" | "),
    }
}

//! The `TypedDict`s of the Python builder's keyword arguments.

use super::walk::{builder_keys, distinct, map_named};
use crate::keys::spec::ValueType::*;
use crate::keys::spec::{MapSpec, ValueType};

pub(super) fn classes(topology: &'static MapSpec) -> String {
    let mut text = String::new();
    for name in ["Topology", "Spout", "Bolt", "Sink", "Input"] {
        text += &format!("class {name}Keys(TypedDict, total=False):\n");
        for key in builder_keys(map_named(topology, name)) {
            let hint = special_hint(name, key.name).map_or_else(|| hint(key.value), str::to_owned);
            text += &format!("    {}: {hint}\n", key.name);
        }
        text += "\n\n";
    }
    text
}

/// Hints that say more than the key's type in the table does.
fn special_hint(map: &str, key: &str) -> Option<&'static str> {
    Some(match (map, key) {
        (_, "inputs") => "Inputs",
        ("Spout", "outputs") => "Sequence[str | Mapping[str, str]] | Mapping[str, Sequence[str]]",
        ("Bolt", "outputs") => "Sequence[str] | Mapping[str, Sequence[str]]",
        ("Input", "grouping") => {
            r#"Literal["shuffle", "all", "global", "direct"] | Mapping[str, Sequence[str]]"#
        }
        _ => return None,
    })
}

fn hint(value: ValueType) -> String {
    match value {
        Anything => "object".into(),
        Nil => "None".into(),
        Text | Word(_) => "str".into(),
        Path => "Path".into(),
        Command => "str | Sequence[Path]".into(),
        Flag => "bool".into(),
        // `Count` includes text, and so a word such as "auto".
        Count(_) | Size | AnyOf([Count(_), Word(_)]) => "Count".into(),
        Duration => "Duration".into(),
        ListOf(item) => format!("Sequence[{}]", hint(*item)),
        MapOf(_) | Map(_) => "Keys".into(),
        AnyOf(choices) => distinct(choices.iter().copied().map(hint)).join(" | "),
    }
}

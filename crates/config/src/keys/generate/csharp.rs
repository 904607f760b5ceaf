//! The C# builder's classes: one for each map that a property holds, with a property for each key.

use super::regions::NOTICE;
use super::walk::{all_maps, builder_keys, distinct, map_named, maps_in};
use crate::keys::spec::ValueType::*;
use crate::keys::spec::{KeySpec, MapSpec};

/// `max_line_length` in the adapter's .editorconfig.
const LONGEST_LINE: usize = 132;

struct Class {
    name: String,
    /// `sealed`, `abstract` or nothing, with a space after it.
    modifier: &'static str,
    base: &'static str,
    summary: String,
    properties: Vec<Property>,
    /// Whether `true` or `false` may stand for it.
    is_feature: bool,
}

#[derive(Clone)]
struct Property {
    key: &'static str,
    type_name: String,
    summary: String,
}

pub(super) fn file(topology: &'static MapSpec) -> String {
    let process = process_class(topology);
    let mut text = format!("// {NOTICE}.\n\nnamespace Polybolt.Topologies;\n");
    let mut names = vec![topology.name, "Spout", "Bolt", "Sink"];
    let mut classes = Vec::new();
    // Each class adds the maps that its properties hold to the end of `names`.
    while let Some(&name) = names.get(classes.len()) {
        let class = class(topology, map_named(topology, name), &process);
        let held = all_maps(topology).into_iter().map(|map| map.name).filter(|name| {
            let properties = class.properties.iter().chain(&process.properties);
            properties.map(|it| &it.type_name).any(|it| *it == format!("{name}Keys"))
        });
        names = distinct(names.iter().copied().chain(held));
        classes.push(class);
    }
    classes.insert(1, process);
    for class in &classes {
        text += &class.source();
    }
    text
}

/// The methods of `Input`, each of which gives a copy with one key set.
pub(super) fn input_methods(topology: &'static MapSpec) -> String {
    let input = map_named(topology, "Input");
    let method = |key: &KeySpec| {
        let name = pascal_case(key.name);
        let (type_name, parameter) = match key.name {
            // These two were released with signatures that the rule would not give.
            "stream" => ("string".into(), "name".into()),
            "grouping" => ("string".into(), "grouping".into()),
            _ => (type_name(input, key), name[..1].to_lowercase() + &name[1..]),
        };
        let mut summary = key.summary();
        if let AnyOf([Word(words), ..]) = key.value {
            summary += &format!(" It takes `{}`.", words.join("`, `"));
        }
        let comment = doc_comment(&summary, "    ");
        let body = format!("With({:?}, {parameter})", key.name);
        format!("\n{comment}    public Input {name}({type_name} {parameter}) => {body};\n")
    };
    builder_keys(input).iter().map(method).collect::<String>() + "\n"
}

/// The base class of spouts and bolts, which has the properties that both have.
fn process_class(topology: &'static MapSpec) -> Class {
    let [spout, bolt] = ["Spout", "Bolt"].map(|name| properties(map_named(topology, name)));
    let shared = bolt.into_iter().filter_map(|mut on_bolt| {
        let on_spout =
            spout.iter().find(|it| it.key == on_bolt.key && it.type_name == on_bolt.type_name)?;
        if on_spout.summary != on_bolt.summary {
            on_bolt.summary += &format!(" On a spout: {}", on_spout.summary);
        }
        Some(on_bolt)
    });
    Class {
        name: "ProcessKeys".into(),
        modifier: "abstract ",
        base: "Keys",
        summary: "The keys that spouts and bolts share.".into(),
        properties: shared.collect(),
        is_feature: false,
    }
}

fn class(topology: &'static MapSpec, map: &MapSpec, process: &Class) -> Class {
    let kafka = map_named(topology, "Kafka");
    let is_kafka = map.name == kafka.name;
    let has_cluster = map.groups.iter().any(|group| group.name == kafka.groups[0].name);
    let (base, inherited) = match map.name {
        "Spout" | "Bolt" => ("ProcessKeys", process.properties.clone()),
        _ if has_cluster && !is_kafka => ("KafkaKeys", properties(kafka)),
        _ => ("Keys", Vec::new()),
    };
    let mut properties = properties(map);
    properties.retain(|own| !inherited.iter().any(|it| it.key == own.key));
    Class {
        name: format!("{}Keys", map.name),
        modifier: if is_kafka { "" } else { "sealed " },
        base,
        summary: class_summary(topology, map),
        properties,
        is_feature: (all_maps(topology).into_iter().flat_map(MapSpec::keys))
            .any(|key| matches!(key.value, AnyOf([Flag, Map(held)]) if held.name == map.name)),
    }
}

fn class_summary(topology: &'static MapSpec, map: &MapSpec) -> String {
    let mut keys = all_maps(topology).into_iter().flat_map(MapSpec::keys);
    match keys.find(|key| maps_in(key.value).iter().any(|held| held.name == map.name)) {
        Some(key) => match map.name {
            "Spout" | "Bolt" | "Sink" => format!("A {}'s keys.", map.name.to_lowercase()),
            "KafkaSpout" => "The keys under a spout's `kafka`.".into(),
            "KafkaSink" => "The keys under the `kafka` of a sink or of dead letters.".into(),
            _ => format!("The keys under `{}`.", key.name),
        },
        None => "A topology's own keys.".into(),
    }
}

fn properties(map: &MapSpec) -> Vec<Property> {
    let property = |key: KeySpec| {
        let type_name = type_name(map, &key);
        let mut summary = key.summary();
        if type_name == "object" {
            summary += " A map is written as an anonymous object or a dictionary.";
        }
        Property { key: key.name, type_name, summary }
    };
    builder_keys(map).into_iter().map(property).collect()
}

fn type_name(map: &MapSpec, key: &KeySpec) -> String {
    let name = match (key.name, key.value) {
        ("inputs", _) => "IReadOnlyList<Input>",
        ("outputs", _) => "OutputList",
        // These two were released with types that the rules below would not give.
        ("brokers", _) => "string",
        ("kafka", _) if map.name == "DeadLetter" => "KafkaSinkKeys",
        (_, Map(map) | AnyOf(&[Flag, Map(map)])) => return format!("{}Keys", map.name),
        (_, Text | Path | Word(_)) => "string",
        (_, Flag) => "Setting<bool>",
        (_, Count(_) | Size | AnyOf([Count(_), Word(_)])) => "Setting<long>",
        (_, Duration | AnyOf([Duration, Word(_)])) => "Setting<TimeSpan>",
        (_, Command | ListOf(Text | Path | Word(_))) => "IReadOnlyList<string>",
        (_, MapOf(_)) => "Dictionary<string, object?>",
        (_, Anything | Nil | ListOf(_) | AnyOf(_)) => "object",
    };
    name.into()
}

impl Class {
    fn source(&self) -> String {
        let Self { name, modifier, base, .. } = self;
        let properties = self.properties.iter().map(|Property { key, type_name, summary }| {
            let comment = doc_comment(summary, "    ");
            format!("{comment}    public {type_name}? {} {{ get; init; }}\n", pascal_case(key))
        });
        let from_flag = self.is_feature.then(|| {
            let comment = doc_comment("`true` is every default, and `false` is off.", "    ");
            let operator = format!("public static implicit operator {name}(bool on)");
            format!("{comment}    {operator} => new() {{ IsOff = !on }};\n")
        });
        let members = properties.chain(from_flag).collect::<Vec<_>>().join("\n");
        let comment = doc_comment(&self.summary, "");
        format!("\n{comment}public {modifier}class {name} : {base}\n{{\n{members}}}\n")
    }
}

/// Turns text with Markdown's code spans into a `<summary>`, wrapped if it is long.
fn doc_comment(text: &str, indent: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let parts = escaped.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.to_owned(),
        _ => format!("<c>{part}</c>"),
    });
    let xml: String = parts.collect();
    let one_line = format!("{indent}/// <summary>{xml}</summary>");
    if one_line.len() <= LONGEST_LINE {
        return one_line + "\n";
    }
    let mut comment = format!("{indent}/// <summary>\n");
    let mut line = format!("{indent}///");
    for word in xml.split(' ') {
        if line.len() + 1 + word.len() > LONGEST_LINE {
            comment += &format!("{line}\n");
            line = format!("{indent}///");
        }
        line += &format!(" {word}");
    }
    format!("{comment}{line}\n{indent}/// </summary>\n")
}

/// `MaxPending` for `max_pending`.
fn pascal_case(key: &str) -> String {
    key.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

//! A topology as a Mermaid flowchart. It shows the wiring and no command, so it is the same whatever built the topology.

use polybolt_core::plan::{Component, Grouping, Input, Kind, Plan};
use polybolt_core::{ComponentId, printable};

use crate::{
    Connector, HopConfig, LetterStore, ReadFrom, SinkConfig, Topology, operator_in_words, secrets,
};

/// Draws the components in the order of their names.
pub fn mermaid(topology: &Topology) -> String {
    let plan = &topology.plan;
    let mut components: Vec<_> = plan.iter().collect();
    components.sort_by_key(|(_, component)| &component.name);
    let number = |id: ComponentId| components.iter().take_while(|(other, _)| *other != id).count();
    let label = |lines: Vec<String>| {
        let hide = |line: &str| secrets::mask(line, &secrets::occurrences(line, &topology.secrets));
        let lines = lines.iter().filter(|line| !line.is_empty());
        format!("\"{}\"", Vec::from_iter(lines.map(|line| escape(&hide(line)))).join("<br>"))
    };
    let mut lines = vec!["flowchart LR".to_owned()];
    let mut edges = Vec::new();
    for (to, (id, component)) in components.iter().enumerate() {
        let (open, close) = match component.kind {
            Kind::Source(_) | Kind::Spout(_) => ("([", "])"),
            Kind::Bolt(_) | Kind::BuiltIn => ("[", "]"),
            Kind::Sink(_) | Kind::DeadLetters(_) | Kind::Hop(_) => ("[(", ")]"),
        };
        let state = component.state.as_ref().map(|state| operator_in_words(&state.operator));
        let detail = detail(component, topology.connectors.get(id));
        let text = label(vec![component.name.clone(), state.unwrap_or_default(), detail]);
        lines.push(format!("  n{to}{open}{text}{close}"));
        for input in &component.inputs {
            edges.push((number(input.from), to, format!("-->|{}|", label(carried(plan, input)))));
        }
        if let Kind::DeadLetters(letters) = &component.kind {
            edges.push((number(letters.spout), to, "-.->".to_owned()));
        }
    }
    edges.sort();
    lines.extend(edges.iter().map(|(from, to, arrow)| format!("  n{from} {arrow} n{to}")));
    lines.join("\n")
}

fn detail(component: &Component, connector: Option<&Connector>) -> String {
    let Some(connector) = connector else {
        return match (&component.kind, component.parallelism) {
            (Kind::Bolt(bolt), _) if bolt.pacing.auto_parallelism => "auto tasks".to_owned(),
            (_, 1) => String::new(),
            (_, count) => format!("{count} tasks"),
        };
    };
    match connector {
        Connector::Source(source) => match &source.from {
            ReadFrom::Kafka(subscription) => format!("Kafka {}", subscription.topics.join(", ")),
            ReadFrom::File(_) => "file".to_owned(),
        },
        Connector::Sink(SinkConfig::File(_)) | Connector::DeadLetters(LetterStore::File(_)) => {
            "file".to_owned()
        }
        Connector::Sink(SinkConfig::Sql(sql)) => format!("SQL {}", sql.table.name),
        Connector::Sink(SinkConfig::Kafka { topic, .. })
        | Connector::Hop(HopConfig { topic, .. })
        | Connector::DeadLetters(LetterStore::Kafka(topic)) => {
            format!("Kafka {}", topic.name).trim_end().to_owned()
        }
    }
}

/// An edge's stream unless it is the default, its fields, and its grouping unless it is a shuffle.
fn carried(plan: &Plan, input: &Input) -> Vec<String> {
    let stream = &plan.component(input.from).outputs[input.stream.0];
    let named = |indexes: &[usize]| {
        Vec::from_iter(indexes.iter().map(|&index| stream.fields[index].as_str())).join(", ")
    };
    let grouping = match &input.grouping {
        Grouping::Shuffle => String::new(),
        Grouping::Fields(key) => format!("by {}", named(key)),
        Grouping::PartialKey(key) => format!("by partial key {}", named(key)),
        Grouping::All => "to all".to_owned(),
        Grouping::Global => "to the first".to_owned(),
        Grouping::Direct => "direct".to_owned(),
    };
    let name = if stream.name == "default" { "" } else { &stream.name };
    let fields =
        if stream.fields.is_empty() { "no fields".to_owned() } else { stream.fields.join(", ") };
    vec![if name.is_empty() { fields } else { format!("{name} with {fields}") }, grouping]
}

/// Mermaid reads a label as Markdown and HTML, so punctuation is written as entities.
/// Commas stay, and so do `_`, `-` and `.` inside a word.
fn escape(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_letter = |index: usize| characters.get(index).is_some_and(|one| one.is_alphanumeric());
    let escape_character = |(index, &character): (usize, &char)| {
        let joins =
            "_-.".contains(character) && is_letter(index.wrapping_sub(1)) && is_letter(index + 1);
        if character.is_ascii_punctuation() && character != ',' && !joins {
            format!("#{};", u32::from(character))
        } else {
            character.to_string()
        }
    };
    characters.iter().enumerate().map(escape_character).collect()
}

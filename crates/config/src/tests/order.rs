use super::*;

const TABLE: &str = "url: 'sqlite:d', table: t";

/// The components that keep order, and how far each source does.
fn order(plan: &Plan) -> (Vec<&str>, Vec<(&str, Ordered)>) {
    let keepers = plan.components.iter().filter(|it| it.keeps_order).map(|it| &*it.name);
    let sources = plan.components.iter().filter_map(|it| match &it.kind {
        Kind::Source(source) => Some((&*it.name, source.ordered)),
        _ => None,
    });
    (keepers.collect(), sources.collect())
}

#[test]
fn only_a_sink_with_a_key_keeps_order() {
    for (sink, has_key) in [
        (format!("sql: {{{TABLE}, key: value}}"), true),
        (format!("sql: {{{TABLE}}}"), false),
        ("kafka: {topic: o, key: value}".into(), true),
        ("kafka: {topic: {field: value}, key: value}".into(), true),
        ("kafka: {topic: o}".into(), false),
        ("file: {path: o}".into(), false),
    ] {
        let plan = plan(&after_lines(&format!("sinks: {{out: {{inputs: [lines], {sink}}}}}")));
        let wanted = match has_key {
            true => (vec!["out"], vec![("lines", Ordered::AtSinks)]),
            false => (vec![], vec![("lines", Ordered::None)]),
        };
        assert_eq!(order(&plan), wanted, "{sink}");
    }
}

#[test]
fn a_spout_keeps_order_if_it_reaches_such_a_sink_and_does_not_refuse() {
    let text = "name: t
spouts:
  reaches: {kafka: {topics: [a]}}
  refuses: {file: {path: b}, ordered: none}
  asks: {kafka: {topics: [c]}, ordered: key}
  aside: {kafka: {topics: [d]}}
bolts:
  b: {command: x, inputs: [reaches, refuses], outputs: [id]}
sinks:
  keyed: {inputs: [b], kafka: {topic: o, key: id}}
  plain: {inputs: [reaches, asks, aside], kafka: {topic: p}}";
    let sources = vec![
        ("reaches", Ordered::AtSinks),
        ("refuses", Ordered::None),
        ("asks", Ordered::Key),
        ("aside", Ordered::None),
    ];
    assert_eq!(order(&plan(text)), (vec!["keyed"], sources));
}

#[test]
fn hops_on_the_way_to_a_keyed_sink_keep_order() {
    let staged = |keys: &str| {
        let text = format!(
            "name: t
cluster: true
spouts:
  s: {{kafka: {{topics: [a]}}, {keys}}}
bolts:
  one: {{command: x, inputs: [{{from: s, grouping: global}}], outputs: [id]}}
  aside: {{command: x, inputs: [{{from: one, grouping: global}}]}}
sinks:
  out: {{inputs: [{{from: one, grouping: global}}], kafka: {{topic: o, key: id}}}}"
        );
        checked(&text).in_stages().plan
    };
    for (keys, spout, readers) in [
        ("", Ordered::AtSinks, Ordered::AtSinks),
        // `global` into a bolt may be a join, which `key` would stall.
        ("ordered: key", Ordered::Key, Ordered::AtSinks),
        ("ordered: none", Ordered::None, Ordered::None),
    ] {
        let keepers = vec!["out", "one.hop_writer", "out.hop_writer"];
        let sources = vec![
            ("s", spout),
            ("one.hop", readers),
            ("aside.hop", Ordered::None),
            ("out.hop", readers),
        ];
        assert_eq!(order(&staged(keys)), (keepers, sources), "{keys}");
    }
}

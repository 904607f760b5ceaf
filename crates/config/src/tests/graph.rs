use polybolt_core::{ComponentId, StreamId};

use super::*;

/// `a` emits `[x, y]` on `default` and `[z]` on `other`; `b` has these inputs.
fn reading(inputs: &str) -> String {
    after_lines(&format!(
        "bolts:
  a: {{command: a, inputs: [lines], outputs: {{default: [x, y], other: [z]}}}}
  b: {{command: b, inputs: {inputs}}}"
    ))
}

#[test]
fn components_come_upstream_first_and_tasks_are_numbered_by_name() {
    let plan = plan(
        "name: t
sinks: {out: {inputs: [count], file: {path: '-'}}}
bolts:
  count: {command: c, inputs: [Split], outputs: [n], parallelism: 3}
  Split: {command: s, inputs: [lines], outputs: [word], parallelism: 2}
spouts: {lines: {file: {path: in}, dead_letters: {kafka: {topic: dead}}}}",
    );
    let tasks: Vec<_> = plan.components.iter().map(|c| (c.name.as_str(), c.first_task.0)).collect();
    assert_eq!(
        tasks,
        [("lines", 6), ("Split", 1), ("count", 3), ("out", 7), ("lines.dead_letters", 8)]
    );
    assert_eq!(named(&plan, "count").inputs[0].from, ComponentId(1));
    let Kind::Source(source) = &plan.components[0].kind else { panic!() };
    assert_eq!(source.dead_letters, Some(ComponentId(4)));
    let Kind::DeadLetters(letters) = &plan.components[4].kind else { panic!() };
    assert_eq!(letters.spout, ComponentId(0));
}

#[test]
fn each_grouping_is_read_with_its_fields_as_indexes() {
    for (written, grouping) in [
        ("shuffle", Grouping::Shuffle),
        ("none", Grouping::Shuffle),
        ("local_or_shuffle", Grouping::Shuffle),
        ("all", Grouping::All),
        ("global", Grouping::Global),
        ("direct", Grouping::Direct),
        ("{fields: [y, x]}", Grouping::Fields(vec![1, 0])),
        ("{partial_key: y}", Grouping::PartialKey(vec![1])),
    ] {
        let plan = plan(&reading(&format!(
            "[{{from: a, grouping: {written}}}, {{from: a, stream: other}}]"
        )));
        let input = |stream, grouping| Input {
            from: ComponentId(1),
            stream: StreamId(stream),
            grouping,
            scope: Scope::Topology,
        };
        assert_eq!(named(&plan, "b").inputs, [input(0, grouping), input(1, Grouping::Shuffle)]);
    }
}

#[test]
fn an_input_that_cannot_be_joined_says_why() {
    for (inputs, wanted) in [
        ("[line]", "no spout or bolt named `line` / did you mean `lines`?"),
        ("[{from: a, stream: others}]", "bolt `a` has no stream `others` / did you mean `other`?"),
        ("[{from: a, grouping: {fields: [z]}}]", "has no field `z` / use `x` or `y`"),
        ("[{from: a, grouping: {fields: []}}]", "use `grouping: global`"),
        ("[{from: a, grouping: fields}]", "write `{fields: [FIELD]}`"),
        ("[{from: a, grouping: SHUFFLE}]", "did you mean `shuffle`?"),
        ("[{from: a, weight: 2}]", "unknown key `weight`"),
        ("[{stream: other}]", "an input needs `from`"),
        ("[a, {from: a, grouping: all}]", "reads this stream twice"),
        ("[{from: a, grouping: {stub: my.Grouping}}]", "this grouping is a stub for `my.Grouping`"),
    ] {
        refused(&reading(inputs), wanted);
    }
    refused(
        &format!("{}sinks: {{o: {{inputs: b, file: {{path: o}}}}}}", reading("a")),
        "bolt `b` declares no outputs",
    );
    refused(
        &format!("{}sinks: {{o: {{inputs: a, file: {{path: o}}}}}}", reading("o")),
        "sink `o` emits nothing",
    );
    warned(&reading("[]"), "bolt `b` has no inputs");
}

#[test]
fn direct_needs_a_process_and_a_stream_of_its_own() {
    let bolt = "bolts: {b: {command: b, inputs: [{from: lines, grouping: direct}]}}";
    refused(&after_lines(bolt), "cannot name a task");
    let mixed = reading("[{from: a, grouping: direct}]") + "  c: {command: c, inputs: [a]}";
    refused(&mixed, "only one of bolt `b` and bolt `c`");
}

#[test]
fn each_cycle_is_shown_as_a_chain_of_names() {
    let text = after_lines(
        "bolts:
  after: {command: x, inputs: [a]}
  a: {command: x, inputs: [lines, c], outputs: [v]}
  b: {command: x, inputs: [a], outputs: [v]}
  c: {command: x, inputs: [b], outputs: [v]}
  alone: {command: x, inputs: [alone], outputs: [v]}",
    );
    let said: Vec<String> = parsed(&text).diagnostics.iter().map(Diagnostic::to_string).collect();
    let wanted = [
        "6:35: error: these inputs form a cycle: `a` -> `b` -> `c` -> `a`",
        "9:32: error: these inputs form a cycle: `alone` -> `alone`",
    ];
    assert_eq!(said, wanted);
}

#[test]
fn names_are_distinct_and_not_the_hosts_own() {
    let bolt =
        |name: &str| after_lines(&format!("bolts: {{{name}: {{command: x, inputs: lines}}}}"));
    refused(&bolt("__acker"), "starts with `__`");
    refused(&bolt("lines.dead_letters"), "the host's own");
    refused(&bolt("\"a\\nb\""), "control character");
    refused(&bolt("lines"), "there is already a spout named `lines`");
    refused(&with_bolt("command: x\noutputs: [a, a]"), "two fields are named `a`");
    refused(&bolt("b").replace("name: t", "name: ../t"), "letters, digits");
}

#[test]
fn a_stub_is_refused_and_its_readers_are_not_blamed() {
    let text = after_lines(
        "bolts:
  a: {stub: org.example.Counter, inputs: [lines], outputs: [word]}
  b: {command: b, inputs: [a]}",
    );
    refused(&text, "bolt `a` is a stub for `org.example.Counter`");
}

#[test]
fn a_kafka_sink_writes_fields_that_every_input_has() {
    let sink = |inputs| {
        reading("a") + &format!("sinks: {{o: {{inputs: {inputs}, kafka: {{topic: o, key: x}}}}}}")
    };
    let topology = checked(&sink("[a]"));
    let Connector::Sink(SinkConfig::Kafka { topic, record }) = connector(&topology, "o") else {
        panic!()
    };
    let RecordShape { key, value, .. } = &**record;
    assert_eq!((topic.name.as_str(), key.as_deref(), value.as_deref()), ("o", Some("x"), None));
    refused(&sink("[a, lines]"), "the stream `default` of spout `lines` has no field `x`");
}

#[test]
fn a_file_has_one_writer_and_is_not_also_read() {
    let sinks = |first: &str, second: &str| {
        after_lines(&format!(
            "sinks:\n  a: {{inputs: lines, file: {{path: {first}}}}}\n  b: {{inputs: lines, file: {{path: {second}}}}}"
        ))
    };
    refused(&sinks("a", "../app/./in.txt"), "already used by spout `lines`");
    refused(&sinks("a", "/app/a"), "already used by sink `a`");
    refused(
        &with_spout("file: {path: a}\ndead_letters: {file: {path: a}}"),
        "already used by spout `s`",
    );
    refused(
        "name: t\nspouts: {a: {file: {path: '-'}}, b: {file: {path: '-'}}}",
        "already reads standard input",
    );
    assert_eq!(plan(&sinks("/dev/null", "/dev/null")).components.len(), 3);
}

#[test]
fn a_topic_is_not_split_between_spouts_or_fed_back_unnoticed() {
    let two = |group: &str| {
        format!(
            "name: t\nspouts:\n  a: {{kafka: {{topics: [x, y]}}}}\n  b: {{kafka: {{topics: y, group: {group}}}}}"
        )
    };
    refused(&two("t-a"), "spout `a` reads `y` in the same group");
    assert_eq!(plan(&two("other")).components.len(), 2);
    refused(
        &with_spout("kafka: {topics: x}\ndead_letters: {kafka: {topic: x}}"),
        "its own dead letters",
    );
    warned(&(two("g") + "\nsinks: {o: {inputs: a, kafka: {topic: x}}}"), "go round for ever");
    assert_eq!(
        plan(&(two("g") + "\nsinks: {o: {inputs: b, kafka: {topic: x}}}")).components.len(),
        3
    );
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let bolts = |count: usize, keys: &str| {
        let bolt = |number| format!("  b{number}: {{command: x, inputs: lines, {keys}}}\n");
        after_lines(&format!("bolts:\n{}", (0..count).map(bolt).collect::<String>()))
    };
    assert_eq!(plan(&bolts(1023, "parallelism: 4")).tasks().len(), 4093);
    refused(&bolts(1024, ""), "there are 1025 components, and the limit is 1024");
    refused(&bolts(2, "parallelism: 2048"), "there are 4097 tasks in all, and the limit is 4096");
    refused(&(bolts(100, "") + "config: {a: '${file:full}'}"), "MiB of `config`");
    let fields: String = (0..1025).map(|number| format!("f{number},")).collect();
    refused(&bolts(1, &format!("outputs: [{fields}]")), "there are 1025 fields");
}

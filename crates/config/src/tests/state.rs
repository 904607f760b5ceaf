use std::time::Duration;

use polybolt_core::StreamId;

use super::*;

const SPOUTS: &str = "name: t
spouts:
  clicks:
    kafka: {topics: [clicks]}
    format: json
    outputs: [value.user, value.page, value.cents]
    dead_letters: {file: {path: dead.jsonl}}
  users: {kafka: {topics: [users]}, format: json, outputs: [value.name, value.id]}
";
const CLICKS: &str = "{from: clicks, grouping: {fields: [user]}}";
const USERS: &str = "{from: users, grouping: {fields: [id]}}";
const COUNT: &str = "aggregate: {n: count}";
const SQL: &str = "url: 'sqlite:t.db', table: t, key: [user]";
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

fn bolt(inputs: &[&str], keys: &str) -> String {
    format!("{SPOUTS}bolts:\n  b: {{inputs: [{}], {keys}}}\n", inputs.join(", "))
}

fn on_clicks(keys: &str) -> String {
    bolt(&[CLICKS], keys)
}

fn join(keys: &str) -> String {
    bolt(&[CLICKS, USERS], &format!("join: {{{keys}}}"))
}

/// A bolt that reads another by `user`.
fn reader(name: &str, from: &str, keys: &str) -> String {
    format!("  {name}: {{inputs: [{{from: {from}, grouping: {{fields: [user]}}}}], {keys}}}\n")
}

#[track_caller]
fn state(text: &str) -> StateSpec {
    named(&plan(text), "b").state.clone().unwrap()
}

#[track_caller]
fn streams(text: &str, name: &str) -> Vec<String> {
    let shown = |stream: &Stream| format!("{}: {}", stream.name, stream.fields.join(" "));
    named(&plan(text), name).outputs.iter().map(shown).collect()
}

#[track_caller]
fn window(keys: &str) -> Window {
    match state(&on_clicks(&format!("{COUNT}, {keys}"))).operator {
        Operator::Window(window, _) => window,
        other => panic!("not a window: {other:?}"),
    }
}

#[test]
fn a_window_emits_its_key_its_bounds_and_its_aggregates() {
    let text = on_clicks("window: {size: 1m}, aggregate: {cents: {sum: cents}, clicks: count}");
    assert_eq!(
        streams(&text, "b"),
        ["default: user window_start window_end cents clicks", "late: user page cents"]
    );
    let plan = plan(&text);
    assert!(matches!(named(&plan, "b"), Component { kind: Kind::BuiltIn, parallelism: 1, .. }));
    assert!(plan.exactly_once.is_some());
    assert_eq!(streams(&bolt(&["{from: clicks, grouping: global}"], COUNT), "b"), ["default: n"]);
}

#[test]
fn windows_tumble_hop_or_are_sessions() {
    let spans = |keys| match window(keys).shape {
        WindowShape::Fixed { size, every, zone } => {
            (size, every, zone.and_then(|it| it.iana_name().map(str::to_owned)))
        }
        WindowShape::Session(gap) => (gap, Duration::ZERO, None),
    };
    assert_eq!(spans("window: {size: 1m}"), (MINUTE, MINUTE, None));
    assert_eq!(spans("window: {size: 365days, every: 1d}"), (365 * DAY, DAY, None));
    assert_eq!(spans("window: {gap: 30m}"), (30 * MINUTE, Duration::ZERO, None));
    let berlin = Some("Europe/Berlin".to_owned());
    assert_eq!(spans("window: {size: 1day, time_zone: Europe/Berlin}"), (DAY, DAY, berlin));

    for (keys, error) in [
        ("{}", "needs `size` or `gap`"),
        ("{size: 1m, gap: 1m}", "has both `size` and `gap`"),
        ("{gap: 1m, every: 1s}", "only a window with `size` takes `every`"),
        ("{size: 1m, every: 2m}", "some tuples would be in no window"),
        ("{size: 10001ms, every: 1ms}", "in 10001 windows, and the limit is 10000"),
        ("{size: 1500us}", "in whole milliseconds"),
        ("{size: 0s}", "a duration from 1ms to 36500days"),
        ("{size: 1M}", "cannot follow months or years"),
        ("{size: 1h, time_zone: UTC}", "are whole days"),
        ("{size: 1d, time_zone: Mars/Olympus}", "no time zone named `Mars/Olympus`"),
    ] {
        refused(&on_clicks(&format!("{COUNT}, window: {keys}")), error);
    }
    refused(&on_clicks("window: {size: 1m}"), "needs `command`, `aggregate`, `dedupe` or `join`");
}

#[test]
fn emit_and_late_stand_beside_a_window_or_inside_it() {
    assert!(!window("window: {size: 1m}").emits_updates);
    for keys in [
        "window: {size: 1m}, emit: updates, late: drop",
        "window: {size: 1m, emit: updates, late: drop}",
    ] {
        assert!(window(keys).emits_updates);
        assert_eq!(state(&on_clicks(&format!("{COUNT}, {keys}"))).late, Late::Drop);
    }
    let counting = |keys| on_clicks(&format!("{COUNT}, {keys}"));
    refused(&counting("window: {size: 1m, emit: final}, emit: final"), "both inside `window` and");
    refused(&counting("window: {size: 1m, late: drop}, late: drop"), "both inside `window` and");
    refused(&counting("emit: final"), "only a bolt with `window` takes `emit`");
    warned(&counting("window: {gap: 1m}, emit: updates"), "no effect on sessions");
    warned(&counting("late: drop"), "no tuple is late for this bolt");
    warned(&on_clicks("command: x, late: drop"), "no tuple is late for this bolt");
}

#[test]
fn every_aggregate_finds_its_field_in_each_input() {
    let other = "  again: {command: x, inputs: [clicks], outputs: [cents, id]}\n";
    let inputs = [CLICKS, "{from: again, grouping: {fields: [id]}}"];
    let of = |written: &str| {
        let text = bolt(&inputs, &format!("aggregate: {{x: {written}}}, ttl: 365days")) + other;
        let Operator::Total { mut aggregates, ttl } = state(&text).operator else { panic!() };
        assert_eq!((ttl, streams(&text, "b")), (Some(365 * DAY), vec!["default: user x".into()]));
        aggregates.remove(0)
    };
    let cents = || vec![2, 0];
    for (written, wanted) in [
        ("count", Aggregate::Count(None)),
        ("{count: cents}", Aggregate::Count(Some(cents()))),
        ("{sum: cents}", Aggregate::Sum(cents())),
        ("{mean: cents}", Aggregate::Mean(cents())),
        ("{min: cents}", Aggregate::Min(cents())),
        ("{max: cents}", Aggregate::Max(cents())),
        ("{first: cents}", Aggregate::First(cents())),
        ("{last: cents}", Aggregate::Last(cents())),
        ("{distinct: cents}", Aggregate::Distinct(cents())),
        ("{top: {n: 3, by: cents}}", Aggregate::Top(3, cents())),
        ("{collect: {field: cents, limit: 5}}", Aggregate::Collect(5, cents())),
        ("{collect: cents, limit: 5}", Aggregate::Collect(5, cents())),
    ] {
        assert_eq!(of(written), wanted);
    }
    let lacking = bolt(&inputs, "aggregate: {x: {last: page}}") + other;
    refused(&lacking, "of bolt `again` has no field `page`");
}

#[test]
fn a_wrong_aggregate_is_named() {
    for (written, error) in [
        ("{}", "`aggregate` is empty"),
        ("count", "must be a map"),
        ("{x: sum}", "write `{sum: FIELD}`"),
        ("{x: {sum: cent}}", "did you mean `cents`?"),
        ("{x: {sum: cents, max: cents}}", "has both `sum` and `max`"),
        ("{x: {sum: cents, limit: 3}}", "takes `limit`"),
        ("{x: {collect: page}}", "needs a `limit`"),
        ("{x: {collect: page, limit: 100001}}", "from 1 to 100000"),
        ("{x: {top: {n: 100001, by: cents}}}", "from 1 to 100000"),
        ("{user: count}", "two fields are named `user`"),
        ("{window_end: count}, window: {size: 1m}", "two fields are named `window_end`"),
        ("{x: count}, window: {size: 1m}, ttl: 1h", "only a running total takes `ttl`"),
    ] {
        refused(&on_clicks(&format!("aggregate: {written}")), error);
    }
}

#[test]
fn inputs_must_agree_on_a_key() {
    let how = "write `{from: clicks, grouping: {fields: [FIELD]}}`, or `grouping: global`";
    for keys in [COUNT, "dedupe: {within: 1h}", "command: x, keyed: true"] {
        refused(&bolt(&["clicks"], keys), how);
        refused(&bolt(&["{from: clicks, grouping: {partial_key: [user]}}"], keys), how);
        refused(&bolt(&[CLICKS, "{from: users, grouping: global}"], keys), "not 1 and 0");
        refused(&bolt(&[], keys), "has no inputs");
    }
}

#[test]
fn outputs_are_derived_upstream_first_whatever_the_order_in_the_file() {
    let text = format!("{SPOUTS}bolts:\n")
        + &reader("most", "joined", "aggregate: {top: {max: cents}, name: {last: name}}")
        + &format!(
            "  joined: {{join: {{table: users}}, inputs: [{}, {USERS}]}}\n",
            CLICKS.replace("clicks", "fresh")
        )
        + &reader("fresh", "clicks", "dedupe: {within: 30days}");
    assert_eq!(streams(&text, "fresh"), ["default: user page cents"]);
    assert_eq!(streams(&text, "most"), ["default: user top name"]);
    let sink = |key| {
        format!("{text}sinks:\n  o: {{inputs: [most], sql: {{{}}}}}", SQL.replace("user", key))
    };
    plan(&sink("user"));
    refused(&sink("page"), "of bolt `most` has no field `page`");
    let cycle = format!("{SPOUTS}bolts:\n") + &reader("a", "b", COUNT) + &reader("b", "a", COUNT);
    refused(&cycle, "form a cycle");
    refused(&bolt(&[CLICKS, USERS], "dedupe: {within: 1h}"), "not those of spout `clicks`");
}

#[test]
fn a_join_emits_the_streams_fields_and_then_the_others() {
    let of = |text: &str| match state(text).operator {
        Operator::Join(Join { right, partner, is_left }) => (right, partner, is_left),
        other => panic!("not a join: {other:?}"),
    };
    let (latest, as_of) =
        (Partner::Table(TableVersion::Latest), Partner::Table(TableVersion::AsOf));
    assert_eq!(of(&join("table: users")), (1, latest, true));
    assert_eq!(of(&join("table: users, as_of: true, type: inner")), (1, as_of, false));
    assert_eq!(of(&join("within: 1m")), (1, Partner::Stream(MINUTE), false));
    assert_eq!(of(&join("within: 0s, type: left")), (1, Partner::Stream(Duration::ZERO), true));

    let table_first = bolt(&[USERS, CLICKS], "join: {table: users}");
    assert_eq!(of(&table_first), (0, latest, true));
    assert_eq!(streams(&table_first, "b"), ["default: user page cents name"]);
    assert_eq!(streams(&join("within: 1m"), "b")[1], "late: component tuple");

    let both =
        ["rows", "default"].map(|it| format!("{{from: two, stream: {it}, grouping: global}}"));
    let two = "  two: {command: x, inputs: [clicks], outputs: {default: [a], rows: [b]}}";
    assert_eq!(of(&(bolt(&[&both[0], &both[1]], "join: {table: rows}") + two)).0, 0);

    refused(&join("table: user"), "did you mean `users`?");
    refused(&join("within: 1m, as_of: true"), "only a join with `table` takes `as_of`");
    refused(&join("table: users, within: 1m"), "has both `table` and `within`");
    refused(&on_clicks("join: {within: 1m}"), "two inputs, not 1");
    refused(
        &join("table: users").replace("value.name", "value.page"),
        "two fields are named `page`",
    );
}

#[test]
fn a_table_is_read_whole_and_keeps_no_stale_row() {
    let users = |keys: &str| join("table: users").replace("[users]}", &format!("[users]{keys}"));
    let deletes =
        |keys| checked(&users(keys)).source(ComponentId(1)).unwrap().1.decoding.deletes_misses;
    assert!(deletes("}, where: {value.active: true}"));
    assert!(!deletes("}, where: {key: {matches: a}}"));
    let shared = users("}, where: {value.active: true}") + "  log: {command: x, inputs: [users]}";
    refused(&shared, "only tables may read this spout");
    refused(&users(", start: latest}"), "`start: latest` leaves empty");
    warned(&users(", start: 2026-01-01}"), "will lack the earlier rows");

    // Totals since now are a table like any other.
    let totals = users(", start: latest}, where: {value.active: true}")
        .replace("from: users", "from: seen")
        .replace("table: users", "table: seen")
        + &format!("  seen: {{inputs: [{USERS}], {COUNT}}}");
    assert!(!checked(&totals).source(ComponentId(1)).unwrap().1.decoding.deletes_misses);
}

#[test]
fn late_tuples_need_a_place() {
    let on_users = |keys: &str| bolt(&[USERS], keys);
    let read = "  l: {command: x, inputs: [{from: b, stream: late}]}";
    for keys in
        ["aggregate: {n: count}, window: {size: 1m}", "command: x, outputs: [a], window: {gap: 1m}"]
    {
        assert_eq!(state(&on_clicks(keys)).late, Late::DeadLetters);
        assert_eq!(state(&(on_users(keys) + read)).late, Late::Stream(StreamId(1)));
        assert_eq!(state(&on_users(&format!("{keys}, late: drop"))).late, Late::Drop);
        refused(&on_users(keys), "give spout `users` `dead_letters`, read this bolt's stream");
        warned(&(on_users(&format!("{keys}, late: drop")) + read), "has a subscriber");
    }
    assert_eq!(state(&on_users("command: x, keyed: {order: time}")).late, Late::DeadLetters);
    refused(&(on_users(COUNT) + read), "has no stream `late`");
    refused(&on_clicks("command: x, keyed: {order: time}, outputs: {late: [a]}"), "the host's own");
}

#[test]
fn keyed_bolts_and_window_bolts_are_processes() {
    let text =
        on_clicks("command: x, outputs: [a], parallelism: 3, keyed: {order: time, ttl: 30days}");
    assert!(
        matches!(state(&text).operator, Operator::Keyed { by_time: true, ttl } if ttl == Some(30 * DAY))
    );
    assert_eq!(streams(&text, "b"), ["default: a", "late: user page cents"]);
    assert_eq!(named(&plan(&text), "b").parallelism, 3);
    let keyed = |keys| on_clicks(&format!("command: x, keyed: true{keys}"));
    assert!(matches!(state(&keyed("")).operator, Operator::Keyed { by_time: false, ttl: None }));
    assert!(matches!(
        state(&on_clicks("command: x, window: {size: 1m}")).operator,
        Operator::WindowBolt(_)
    ));
    assert!(plan(&on_clicks("command: x, keyed: false")).exactly_once.is_none());
    let ticking = plan(&(keyed("") + "config: {topology.tick.tuple.freq.secs: 1}"));
    assert!(matches!(named(&ticking, "b").kind, Kind::Bolt(BoltSpec { tick: None, .. })));

    refused(&keyed(", state: true"), "`state` cannot go with `keyed`");
    refused(&keyed(", tick: 1s"), "`tick` cannot go with `keyed`");
    refused(&keyed(", batch: {size: 5}"), "`batch` cannot go with `keyed`");
    refused(&keyed(", window: {size: 1m}"), "has both `keyed` and `window`");
    refused(&keyed(", ttl: 1h"), "`keyed: {ttl: …}`");
    warned(&keyed(", concurrency: 8"), "`concurrency` has no effect");
    let direct = "  d: {command: x, inputs: [{from: b, grouping: direct}]}";
    refused(&(keyed(", outputs: [a]") + direct), "bolt `b` cannot name a task");
    refused(&(on_clicks(COUNT) + direct), "bolt `b` cannot name a task");
}

#[test]
fn a_built_in_bolt_has_no_process() {
    let counting = |keys| on_clicks(&format!("{COUNT}, {keys}"));
    warned(&counting("parallelism: 4"), "`parallelism` has no effect");
    refused(&counting("command: x"), "has both `command` and `aggregate`");
    for keys in ["outputs: [a]", "env: {A: b}", "tick: 1s", "keyed: true", "rate_limit: 1/s"] {
        refused(&counting(keys), "only a bolt with `command` takes");
    }
    refused(&on_clicks("dedupe: {within: 1h}, window: {size: 1m}"), "its own span, `within`");
}

#[test]
fn state_turns_exactly_once_on() {
    for (key, text) in [
        ("aggregate", on_clicks(COUNT)),
        ("dedupe", on_clicks("dedupe: {within: 1h}")),
        ("join", join("table: users")),
        ("keyed", on_clicks("command: x, keyed: true")),
        ("window", on_clicks("command: x, window: {size: 1m}")),
    ] {
        assert!(plan(&text).exactly_once.is_some());
        refused(&format!("{text}exactly_once: false"), &format!("`{key}` keeps state in the host"));
        let cause = format!("`{key}` in bolt `b` turns `exactly_once` on, but");
        let spout = text.replace("spouts:\n", "spouts:\n  c: {command: x}\n");
        for text in [format!("{text}cluster: true"), spout] {
            refused(&text, &cause);
            assert!(!shown(&text).contains("exactly_once: false"));
        }
    }
}

#[test]
fn updates_are_not_added_up() {
    let add =
        |from, field| format!("sinks:\n  o: {{inputs: [{from}], sql: {{{SQL}, add: [{field}]}}}}");
    let many_times = "bolt `b` emits a key's total each time that it changes";
    let joined = format!(
        "  j: {{join: {{table: users}}, inputs: [{}, {USERS}]}}\n",
        CLICKS.replace("clicks", "b")
    );
    for keys in ["", ", window: {size: 1m, emit: updates}"] {
        let total = on_clicks(&format!("{COUNT}{keys}"));
        let plain = |field| {
            total.clone() + &reader("p", "b", &format!("command: x, outputs: [user, {field}]"))
        };
        for text in [
            total.clone() + &add("b", "n"),
            total.clone() + &reader("c", "b", "aggregate: {m: count}"),
            total.clone() + &reader("c", "b", "aggregate: {m: {mean: n}}"),
            total.clone() + &joined + &reader("c", "j", "aggregate: {m: count}"),
            plain("n") + &add("p", "n"),
            plain("n") + &reader("c", "p", "aggregate: {m: {sum: n}}"),
        ] {
            refused(&text, many_times);
        }
        plan(&(total.clone() + &reader("c", "b", "aggregate: {m: {max: n}}")));
        plan(&(plain("alerts") + &add("p", "alerts")));
        let keyed = reader("k", "b", "command: x, keyed: true, outputs: [user, n]");
        plan(&(total.clone() + &keyed + &add("k", "n")));
    }
    plan(&(on_clicks(&format!("{COUNT}, window: {{size: 1m}}")) + &add("b", "n")));
    let late = on_clicks(&format!("{COUNT}, window: {{size: 1m}}, emit: updates"));
    plan(&(late + &reader("c", "b, stream: late", COUNT)));
}

#[test]
fn each_journal_has_a_state_topic_of_its_own() {
    let with = |top: &str| on_clicks(COUNT) + top;
    let topic = |top| checked(&with(top)).state.unwrap().topic.unwrap();
    assert_eq!(topic("").name, "t-state");
    assert_eq!(topic("kafka: {brokers: 'one:9092'}").kafka.brokers, "one:9092");
    assert_eq!(topic("exactly_once: {topic: t-journal}").name, "t-state");
    assert_eq!(topic("exactly_once: {topic: second}").name, "second-state");
    refused(&with("exactly_once: {topic: t}"), "that of the default journal");
    refused(&with(&format!("exactly_once: {{topic: {}}}", "a".repeat(249))), "too long a name");
    refused(&with("sinks: {o: {inputs: [b], kafka: {topic: t-state}}}"), "is used by sink `o`");

    let set = checked(&with("state_dir: copy\nstate_memory: 1GiB"));
    assert_eq!(set.plan.exactly_once.as_ref().unwrap().state_memory, 1 << 30);
    assert_eq!(set.state.unwrap().dir.unwrap(), Path::new("/app/copy"));
    assert!(checked(&format!("{SPOUTS}exactly_once: true")).state.is_none());
    warned(&format!("{SPOUTS}state_dir: copy"), "`state_dir` has no effect");
}

#[test]
fn a_file_has_no_state_topic_and_no_timestamps() {
    let on_lines = |keys| {
        after_lines(&format!(
            "bolts:\n  b: {{inputs: [{{from: lines, grouping: global}}], {keys}}}"
        ))
    };
    assert!(checked(&on_lines(COUNT.into())).state.unwrap().topic.is_none());
    let windowed = on_lines(format!("{COUNT}, window: {{size: 1m, late: drop}}"));
    warned(&windowed, "their event time is when they are read");
    plan(&windowed.replace("in.txt}", "in.txt}, format: json, event_time: {field: value.ts}"));
}

#[test]
fn event_time_has_a_lag_and_a_skew_and_may_never_be_idle() {
    let keys = "event_time: {lag: 90days, idle: never, max_skew: 1m}\n    dead_letters";
    let wanted = EventTime { field: None, lag: 90 * DAY, idle: None, max_skew: MINUTE };
    assert_eq!(source(&on_clicks(COUNT).replace("dead_letters", keys)).event_time, wanted);
}

#[test]
fn hosts_must_agree_on_how_state_is_stored() {
    let of = |keys: &str| Fingerprint::of(&checked(&on_clicks(keys)));
    let minutes = of("window: {size: 1m}, aggregate: {x: {sum: cents}}");
    assert_eq!(minutes, of("window: {size: 60s, late: drop}, aggregate: {x: {sum: cents}}"));
    for other in [
        "window: {size: 2m}, aggregate: {x: {sum: cents}}",
        "window: {size: 1m}, aggregate: {x: {max: cents}}",
    ] {
        assert_eq!(minutes.differences(of(other)), ["`exactly_once`, shards and state"]);
    }
}

#[test]
fn the_diagram_says_what_a_built_in_bolt_does() {
    let drawn = |keys| mermaid(&checked(&on_clicks(keys)));
    assert!(drawn("dedupe: {within: 365days}").contains("[\"b<br>dedupe within 365d\"]"));
    let hopping = drawn("window: {size: 1m, every: 10s}, aggregate: {n: count}");
    assert!(hopping.contains("b<br>windows of 1m every 10s"), "{hopping}");
}

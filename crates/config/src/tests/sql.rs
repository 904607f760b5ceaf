use super::*;

/// A topology whose sink `out` takes the fields `id`, `n` and `op`, and has these keys in `sql`.
fn with_sql(keys: &str) -> String {
    let spout = "s: {file: {path: in}, format: json, outputs: [value.id, value.n, value.op]}";
    format!("name: t\nspouts:\n  {spout}\nsinks:\n  out:\n    inputs: [s]\n    sql: {{{keys}}}\n")
}

fn in_table(keys: &str) -> String {
    with_sql(&format!("url: 'sqlite:d', table: t, {keys}"))
}

#[test]
fn a_dot_parts_the_schema_from_the_table_unless_the_schema_is_given() {
    for (keys, schema, name) in [
        ("table: a", None, "a"),
        ("table: a.b.c", Some("a"), "b.c"),
        ("table: a.b, schema: s.t", Some("s.t"), "a.b"),
    ] {
        let topology = checked(&with_sql(&format!("url: 'sqlite:d', {keys}")));
        let Connector::Sink(SinkConfig::Sql(sink)) = connector(&topology, "out") else { panic!() };
        assert_eq!((sink.table.schema.as_deref(), &*sink.table.name), (schema, name));
    }
}

#[test]
fn a_sql_sink_is_checked_against_its_inputs() {
    for (keys, wanted) in [
        ("key: [idd]", "has no field `idd` / did you mean `id`?"),
        ("key: [id, id]", "`id` is in `key` already"),
        ("key: id, round: id", "`id` is in `key` already"),
        ("round: [m]", "no input of sink `out` has a field `m`"),
        ("cast: {n: epoch_mss}", "did you mean `epoch_ms`?"),
        ("cast: {at: epoch_ms}", "has a field `at`"),
        ("delete_when: {op: d}", "`delete_when` needs `key`"),
        ("key: id, delete_when: {}", "`delete_when` is empty"),
        ("key: id, delete_when: {value.op: d}", "has a field `value`"),
        ("key: id, delete_when: {'[0]': d}", "does not start with a field"),
        ("key: id, delete_when: {op: {exist: true}}", "did you mean `exists`?"),
        ("timeout: 10ms", "`timeout` must be a duration from 1000ms"),
    ] {
        refused(&in_table(keys), wanted);
    }
    refused(&with_sql("url: 'sqlite:d', table: a."), "must be `TABLE` or `SCHEMA.TABLE`");
    refused(&with_sql("table: a"), "needs `url`");
    refused(&(in_table("add: n") + "exactly_once: true"), "`add` needs `key`");
}

const ADDS: &str =
    "sinks:\n  out: {inputs: [s], sql: {url: 'sqlite:d', table: t, key: id, add: n}}";
const TOPIC: &str = "s: {kafka: {topics: [in]}, format: json, outputs: [value.id, value.n]}";

#[test]
fn add_turns_exactly_once_on_unless_the_topology_says_otherwise() {
    let batch_size = |top: &str| {
        let batches = plan(&(in_table("key: id, add: n") + top)).exactly_once;
        batches.map(|batches| batches.batch_size)
    };
    assert_eq!(["", "exactly_once:"].map(batch_size), [Some(10_000); 2]);
    assert_eq!(batch_size("exactly_once: {batch_size: 5}"), Some(5));
    assert_eq!(batch_size("exactly_once: false"), None);
    for keys in ["key: id", "key: id, add: []"] {
        assert!(plan(&in_table(keys)).exactly_once.is_none());
    }
    let journal = checked(&format!("name: t\nspouts:\n  {TOPIC}\n{ADDS}")).journal;
    assert_eq!(journal.unwrap().name, "t-journal");
}

#[test]
fn where_batches_cannot_run_add_is_named_with_the_way_out() {
    for (more, why) in [
        ("  c: {command: x}", "a `command` spout cannot"),
        ("cluster: true", "`cluster` cannot go with"),
        ("  k: {kafka: {topics: [k], brokers: 'two:9092'}}", "needs one Kafka cluster"),
        ("  f: {file: {path: f}}", "cannot share a journal"),
        ("  j: {kafka: {topics: [t-journal]}}", "is used by spout `j`"),
    ] {
        let text = format!("name: t\nspouts:\n  {TOPIC}\n{more}\n{ADDS}\n");
        for wanted in [why, "`add` in sink `out` turns `exactly_once` on", "`exactly_once: false`"]
        {
            refused(&text, wanted);
        }
        assert!(plan(&format!("{text}exactly_once: false")).exactly_once.is_none());
        refused(&format!("{text}exactly_onse: false"), "did you mean `exactly_once`?");
        assert!(!shown(&format!("{text}exactly_once: true")).contains("`add`"));
    }
}

#[test]
fn a_urls_password_is_secret_in_both_spellings_and_in_no_diagnostic() {
    let secrets = checked(&with_sql("url: 'mysql://me:horse%2Fbattery@db/d', table: t")).secrets;
    assert_eq!(secrets, ["horse%2Fbattery", "horse/battery"].map(Secret::new));
    for url in [
        "postgres://me:horse/b@ttery@db:x/d",
        "postgres://me:horse battery@db/d?colour=red",
        "postgres://db/d?password=horse&colour=red",
        "oracle://me:horse-battery@db/d",
    ] {
        let said = shown(&with_sql(&format!("url: '{url}', table: t")));
        assert!(
            said.contains("`url` ") && !said.contains("horse") && !said.contains("ttery"),
            "{said}"
        );
    }
}

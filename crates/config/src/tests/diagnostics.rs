use super::*;

#[test]
fn an_error_shows_its_place_its_line_and_the_near_key() {
    assert_eq!(
        shown(&with_bolt("comand: run")),
        "t.yaml:7:5: error: unknown key `comand` in bolt `b`\n  7 |     comand: run\n    |     ^\n    = did you mean `command`?"
    );
}

#[test]
fn every_error_is_reported_at_once_in_the_order_of_the_file() {
    let text = WORD_COUNT
        .replace("name: wordcount", "name: word count")
        .replace("format: json", "format: jsno")
        .replace("attempts: 5", "attempts: '${UNSET}'")
        .replace("fields: [word]", "fields: [wrod]")
        .replace("tick: 5s", "tick: 5\n    tick: 6s")
        .replace("inputs: [count]", "inputs: [cuont]");
    let places: Vec<_> =
        parsed(&text).diagnostics.iter().map(|d| (d.at.line, d.at.column)).collect();
    assert_eq!(places, [(1, 7), (12, 13), (15, 23), (27, 60), (29, 11), (30, 5), (33, 14)]);
}

#[test]
fn one_mistake_causes_one_error() {
    for (right, wrong, wanted) in [
        ("outputs: [value", "output: [value", "did you mean `outputs`?"),
        ("bolts:", "bolt:", "did you mean `bolts`?"),
        ("spouts:", "Spouts:", "did you mean `spouts`?"),
        ("topics:", "topic:", "did you mean `topics`?"),
        ("    kafka:", "    kafak:", "did you mean `kafka`?"),
        ("format: json", "fromat: json", "did you mean `format`?"),
        ("from: split", "form: split", "did you mean `from`?"),
        ("inputs: [count]", "input: [count]", "did you mean `inputs`?"),
        ("parallelism: 2", "parallelism: many", "a whole number from 1 to 4096, not `many`"),
        ("{path: counts.jsonl}", "counts.jsonl", "write it as `{path: …}`"),
    ] {
        refused(&WORD_COUNT.replace(right, wrong), wanted);
    }
}

#[test]
fn an_empty_file_names_what_it_lacks() {
    let shown = shown("# nothing yet\n");
    assert!(shown.contains("needs `name`") && shown.contains("needs `spouts`"), "{shown}");
    refused("- a list", "the topology must be a map, not a list");
    refused("name: t\nspouts: {}", "`spouts` is empty");
}

#[test]
fn line_endings_change_nothing() {
    let broken = WORD_COUNT.replace("name:", "nmae:").replace("tick", "tock");
    for ending in ["\r\n", "\r"] {
        let saved = |text: &str| text.replace('\n', ending);
        assert_eq!(format!("{:?}", plan(&saved(WORD_COUNT))), format!("{:?}", plan(WORD_COUNT)));
        assert_eq!(shown(&saved(&broken)), shown(&broken));
    }
}

#[test]
fn terminal_controls_are_spelled_out_and_the_caret_follows() {
    let text = after_lines("config: {é: \"\u{1b}[2J\u{202e}\", x: .nan}");
    let shown = shown(&text);
    let lines: Vec<&str> = shown.lines().collect();
    assert_eq!(lines[1], r#"  4 | config: {é: "\u{1b}[2J\u{202e}", x: .nan}"#);
    assert_eq!(lines[1].chars().position(|c| c == '.'), lines[2].chars().position(|c| c == '^'));
}

#[test]
fn no_secret_is_shown_however_the_error_comes_about() {
    for (rest, secret) in [
        ("kafka: {brokers: 5:x, properties: {sasl.password: hunter2}}", "hunter2"),
        ("kafka: {properties: {sasl.password: 'pw', group.id: g}}", "pw"),
        ("kafka:\n  properties:\n    sasl.password: \"hunter2\" oops", "hunter2"),
        ("kafka:\n  properties:\n    sasl.password: *hunter2", "hunter2"),
        ("kafka:\n  properties:\n    sasl.password: !hunter2", "hunter2"),
        ("kafka: {properties: {sasl.password=hunter2: x}}", "hunter2"),
        ("kafka: {sasl.password:hunter2}", "hunter2"),
        ("config:\n  ssl.key.pem: 'BEGIN\n    hunter2' oops", "hunter2"),
        ("config:\n  apiToken: 123456789012345678901234567890", "1234567890"),
        ("config: {url: 'postgres://me:hunter2@db/x', n: .inf}", "hunter2"),
        ("config: {password: hunter2}\ndrain_timeout: hunter2", "hunter2"),
        ("drain_timeout: ${PLAIN}", "battery"),
        ("drain_timeout: ${file:key.txt}", "first-line"),
        ("drain_timeout: ${UNSET_PASSWORD:-hunter2}", "hunter2"),
        ("bolts: {b: {command: [run, --password, hunter2], inputs: [nobody]}}", "hunter2"),
    ] {
        let text = after_lines(rest);
        let shown = format!("{}{:?}", shown(&text), parsed(&text).diagnostics);
        assert!(shown.contains("error") && !shown.contains(secret), "{shown}");
    }
}

#[test]
fn names_that_only_resemble_secrets_are_left_alone() {
    for name in ["tokenizer", "max_tokens", "password_file", "ssl.key.location", "key", "PWD"] {
        assert!(!is_secret_name(name), "{name}");
    }
    assert!(shown(&after_lines("config:\n  password: ${UNSET}")).contains("password: ${UNSET}"));
}

#[test]
fn the_plan_lists_its_secrets_longest_first() {
    let keys = "command: [run, --token, flag-value, 'redis://:in-url@db/0', '${file:key.txt}']
env: {API_KEY: from-env, URL: 'x/${DB_PASSWORD}', HOME: /home/x}
config: {db: {credentials: {user: nested}}, token: true, secret: ab}";
    let text = with_bolt(keys) + "kafka: {properties: {sasl.password: hunter2, client.id: mine}}";
    let wanted = [
        "first-line\r\nsecond-line",
        "correct-horse",
        "second-line",
        "first-line",
        "flag-value",
        "from-env",
        "hunter2",
        "in-url",
        "nested",
    ];
    assert_eq!(checked(&text).secrets, wanted.map(Secret::new));
}

#[test]
fn a_flood_of_errors_is_cut_short_and_says_so() {
    let keys: String = (0..1000).map(|number| format!("key{number}: 1\n")).collect();
    let diagnostics = parsed(&after_lines(&keys)).diagnostics;
    assert_eq!(diagnostics.len(), limits::MAX_DIAGNOSTICS + 1);
    assert_eq!(diagnostics[200].message, "more like these follow; only 200 are shown");
}

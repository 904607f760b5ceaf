use std::time::Duration;

use serde_json::json;

use super::*;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn tick(plan: &Plan, name: &str) -> Option<Duration> {
    let Kind::Bolt(bolt) = &named(plan, name).kind else { panic!() };
    bolt.tick
}

#[test]
fn a_bare_bolt_gets_the_defaults_and_the_conf_that_storms_clients_expect() {
    let plan = plan(&with_bolt("command: run"));
    assert_eq!((plan.drain_timeout, plan.max_frame_bytes), (seconds(25), 64 << 20));
    let bolt = named(&plan, "b");
    assert_eq!((bolt.parallelism, bolt.outputs.len(), tick(&plan, "b")), (1, 0, None));
    let process = bolt.process().unwrap();
    assert_eq!(
        (process.cwd.to_str(), process.serializer, process.concurrency),
        (Some("/app"), None, 1)
    );
    let timeouts = [process.timeout, process.hold_timeout, process.startup_timeout];
    assert_eq!(timeouts, [30, 600, 120].map(seconds));
    let conf = json!({
        "topology.name": "t",
        "storm.id": "t-1-0",
        "topology.debug": false,
        "topology.tick.tuple.freq.secs": null,
        "topology.max.spout.pending": null,
        "topology.message.timeout.secs": 600,
        "topology.subprocess.timeout.secs": 30,
    });
    assert_eq!(json!(process.conf), conf);
}

#[test]
fn every_process_key_reaches_the_plan() {
    let keys = "command: [run, 1.10, null, '']
env: {PORT: 8080, ON: true, BLANK: ''}
cwd: ./src
serializer: msgpack
concurrency: 8
batch: {size: 1_000, age: 1.5s}
timeout: 1m 30s
hold_timeout: 1h
startup_timeout: 5s
max_memory: 1.5GiB
tick: 250ms
config: {own: [1, x], shared: mine}";
    let process = process(&(with_bolt(keys) + "config: {shared: theirs, top: 0.5}"));
    assert_eq!(process.command, ["run", "1.10", "null", ""]);
    assert_eq!(json!(process.env), json!({"BLANK": "", "ON": "true", "PORT": "8080"}));
    assert_eq!(
        (process.cwd.to_str(), process.serializer),
        (Some("/app/src"), Some(Codec::Msgpack))
    );
    assert_eq!((process.concurrency, process.batch_size), (8, Some(1000)));
    assert_eq!(process.batch_age, Some(Duration::from_millis(1500)));
    assert_eq!(process.max_memory, Some(3 << 29));
    assert_eq!(
        [process.timeout, process.hold_timeout, process.startup_timeout],
        [90, 3600, 5].map(seconds)
    );
    let conf =
        ["own", "shared", "top", "topology.tick.tuple.freq.secs"].map(|key| &process.conf[key]);
    assert_eq!(json!(conf), json!([[1, "x"], "mine", 0.5, 0.25]));
}

#[test]
fn a_command_line_is_split_as_a_shell_would() {
    let process = process(&with_bolt(r#"command: ruby 'my bolt.rb' "a | b" c\ d $HOME *.txt"#));
    assert_eq!(process.command, ["ruby", "my bolt.rb", "a | b", "c d", "$HOME", "*.txt"]);
}

#[test]
fn process_keys_that_cannot_work_are_refused() {
    for (keys, wanted) in [
        ("tick: 1s", "bolt `b` needs `command`"),
        ("command: []", "names no program"),
        ("command: ' '", "names no program"),
        ("command: run 'open", "ends inside quotes"),
        ("command: A=1 run", "move the variable to `env`"),
        ("command: [run, \"a\\0\"]", "holds a NUL"),
        ("command: [run, [x]]", "must be text, not a list"),
        ("command: x\nenv: [A=1]", "`env` must be a map"),
        ("command: x\nenv: {A=1: x}", "cannot be the name of a variable"),
        ("command: x\ntick: 5", "write it with a unit"),
        ("command: x\ntick: 0s", "a duration from 1ms to 30days"),
        ("command: x\ntimeout: 5M", "a duration from 1ms to 30days"),
        ("command: x\nconcurrency: 0", "from 1 to 65536"),
        ("command: x\nparallelism: 1.5", "a whole number"),
        ("command: x\nserializer: pickle", "use `json` or `msgpack`"),
        ("command: x\nserializer: ｊｓｏｎ", "use `json` or `msgpack`"),
    ] {
        refused(&with_bolt(keys), wanted);
    }
}

#[test]
fn settings_that_will_disappoint_are_warned_of() {
    warned(&with_bolt("command: run | tee log"), "`|` is only an argument");
    warned(&with_bolt("command: x\nbatch: {age: 10m}"), "fails by `hold_timeout` (10m)");
    warned(&with_bolt("command: x\nbatch: {size: 100001}"), "allows 100000 records at once");
    assert_eq!(process(&with_bolt("command: x\nbatch: {size: 100000}")).batch_size, Some(100_000));
    warned(&with_spout("command: x\nconcurrency: 2"), "no effect on a spout");
}

#[test]
fn storms_keys_set_their_twins_and_the_nearest_setting_wins() {
    let plan = plan(
        "name: t
config:
  topology.tick.tuple.freq.secs: 2
  topology.max.spout.pending: ${THREE}
  topology.message.timeout.secs: 45
  topology.subprocess.timeout.secs: 8
  supervisor.worker.timeout.secs: 99
  topology.max.task.parallelism: 4
  topology.environment: {A: storm, B: storm}
  topology.multilang.serializer: com.yelp.pyleus.serializer.MessagePackSerializer
  topology.debug: 'false'
spouts:
  lines: {kafka: {topics: x}}
  own: {command: x, config: {topology.max.spout.pending: 7}}
bolts:
  a: {command: x, inputs: lines, env: {B: own}, config: {topology.tasks: 9}}
  b: {command: x, inputs: lines, config: {topology.tick.tuple.freq.secs: 2.5}}
  c: {command: x, inputs: lines, tick: 1m, hold_timeout: 5s}
  d:
    command: x
    inputs: lines
    config: {topology.tick.tuple.freq.secs: null, topology.enable.message.timeouts: false}",
    );
    let ticks = ["a", "b", "c", "d"].map(|name| tick(&plan, name).map(|tick| tick.as_millis()));
    assert_eq!(ticks, [Some(2000), Some(2500), Some(60_000), None]);
    let [a, c, d] = ["a", "c", "d"].map(|name| named(&plan, name).process().unwrap());
    assert_eq!([a.hold_timeout, a.timeout, c.hold_timeout], [45, 8, 5].map(seconds));
    assert_eq!(d.hold_timeout, limits::MAX_DURATION);
    assert_eq!(json!(a.env), json!({"A": "storm", "B": "own"}));
    assert_eq!((a.serializer, named(&plan, "a").parallelism), (Some(Codec::Msgpack), 4));
    let keys = ["topology.debug", "topology.tick.tuple.freq.secs", "topology.message.timeout.secs"];
    assert_eq!(json!(keys.map(|key| &c.conf[key])), json!([false, 60, 5]));
    let (Kind::Source(lines), Kind::Spout(own)) =
        (&plan.components[0].kind, &plan.components[1].kind)
    else {
        panic!()
    };
    assert_eq!((lines.pending.count, own.pending.count), (3, 7));
}

#[test]
fn a_storm_key_with_no_twin_is_warned_of_once_and_still_handed_on() {
    let text = with_bolt("command: x") + "config: {topology.workers: 4}";
    warned(&text, "`topology.workers` has no meaning here / one host runs every task");
    assert_eq!(
        named(&parsed(&text).topology.unwrap().plan, "b").process().unwrap().conf["topology.workers"],
        4
    );
    warned(
        &after_lines("config: {topology.tick.tuple.freq.sec: 1}"),
        "did you mean `topology.tick.tuple.freq.secs`?",
    );
    refused(&after_lines("config: {topology.message.timeout.secs: 5s}"), "a number of seconds");
}

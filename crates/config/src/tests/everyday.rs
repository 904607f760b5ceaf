use std::time::Duration;

use polybolt_core::plan::Ordered;

use super::*;

fn bolt(keys: &str) -> (u32, BoltSpec) {
    let plan = plan(&with_bolt(&format!("command: b\n{keys}")));
    let Component { kind: Kind::Bolt(bolt), parallelism, .. } = named(&plan, "b").clone() else {
        panic!("not a bolt")
    };
    (parallelism, bolt)
}

#[test]
fn none_of_these_is_a_default() {
    assert_eq!(bolt("").1.pacing, Pacing::default());
    let plain = source(&with_spout("kafka: {topics: [t]}"));
    assert!(plain.ordered == Ordered::None && plain.carry.is_empty());
}

#[test]
fn a_rate_is_a_count_over_any_span() {
    for (text, count, seconds) in
        [("100/s", 100, 1), ("1_000 / min", 1000, 60), ("30/10s", 30, 10), ("5/hour", 5, 3600)]
    {
        let period = Duration::from_secs(seconds);
        let read = bolt(&format!("rate_limit: {text}")).1.pacing.rate_limit;
        assert_eq!(read, Some(RateLimit { count, period }));
    }
    for text in ["100", "0/s", "0.5/s", "1/0s", "1/", "/s", "[1]"] {
        refused(&with_bolt(&format!("command: b\nrate_limit: {text}")), "like `100/s`");
    }
}

#[test]
fn auto_starts_small_and_has_bounds() {
    let (tasks, auto) = bolt("parallelism: auto\nconcurrency: auto");
    assert!(auto.pacing.auto_parallelism && auto.pacing.auto_concurrency);
    assert_eq!((tasks, auto.pacing.max_parallelism, auto.process.concurrency), (1, Some(16), 1024));
    let (_, bound) =
        bolt("parallelism: auto\nmax_parallelism: 3\nconcurrency: auto\nmax_concurrency: 9");
    assert_eq!((bound.pacing.max_parallelism, bound.process.concurrency), (Some(3), 9));
}

#[test]
fn auto_is_refused_where_it_cannot_work() {
    let keys = |keys| with_bolt(&format!("command: b\n{keys}"));
    refused(&keys("parallelism: 4\nmax_parallelism: 2"), "starts with 4 tasks");
    refused(&keys("concurrency: auto\nbatch: {size: 5}"), "counts batches");
    warned(&keys("max_concurrency: 5"), "without `concurrency: auto`");
    refused(&with_spout("command: s\nparallelism: auto"), "only a bolt");
    let direct = "bolts:\n  a: {command: a, inputs: [lines], outputs: [x]}\n  \
                  b: {command: b, parallelism: auto, inputs: [{from: a, grouping: direct}]}";
    refused(&after_lines(direct), "`direct` input cannot be scaled");
}

#[test]
fn a_spout_orders_by_key_and_carries_each_part_once() {
    let kafka = |keys| with_spout(&format!("kafka: {{topics: [t]}}\n{keys}"));
    let read = source(&kafka("ordered: key\ncarry: [headers, topic, headers]"));
    assert_eq!(read.ordered, Ordered::Key);
    assert_eq!(read.carry, [("topic", Pick::Topic), ("headers", Pick::Headers)]);
    refused(&kafka("ordered: partition"), "`ordered` cannot be");
    refused(&kafka("carry: [ofset]"), "`offset`");
    warned(&with_spout("file: {path: in}\nordered: key"), "lines have no keys");
    refused(&with_spout("command: s\ncarry: [offset]"), "only a Kafka or file spout");
}

#[test]
fn an_ordered_key_holds_under_exactly_once() {
    let ordered = with_spout("kafka: {topics: [t]}\nordered: key");
    assert_eq!(source(&format!("exactly_once: true\n{ordered}")).ordered, Ordered::Key);
}

use polybolt_core::plan::Ordered;

use super::*;

const CLUSTER: &str = "cluster: {partitions: 8}\n";

/// `lines` feeds `split`, whose words `count` takes by this input.
fn words(top: &str, input: &str) -> String {
    format!(
        "name: t\n{top}spouts:\n  lines: {{kafka: {{topics: [in]}}, retry: {{attempts: 3}}, dead_letters: {{file: {{path: dead.jsonl}}}}}}\n\
         bolts:\n  split: {{command: x, inputs: [lines], outputs: [word]}}\n  \
         count: {{command: x, inputs: [{{from: split, {input}}}], outputs: [word, count]}}\n"
    )
}

fn keyed(top: &str) -> String {
    words(top, "grouping: {fields: [word]}")
}

fn names(topology: &Topology) -> Vec<&str> {
    topology.plan.components.iter().map(|component| component.name.as_str()).collect()
}

#[test]
fn one_host_is_needed_only_for_a_grouping_that_must_see_all_the_input() {
    for grouping in ["{fields: [word]}", "{partial_key: [word]}", "global", "all", "direct"] {
        assert!(plan(&words("", &format!("grouping: {grouping}"))).needs_one_host());
        assert!(!plan(&words("", &format!("grouping: {grouping}, scope: host"))).needs_one_host());
    }
    assert!(!plan(&words("", "grouping: shuffle")).needs_one_host());
    assert!(!plan(&keyed(CLUSTER)).needs_one_host());
}

#[test]
fn a_keyed_edge_becomes_a_hop_and_the_users_components_keep_their_ids() {
    let whole = checked(&keyed(CLUSTER));
    let staged = whole.clone().in_stages();
    let added = ["count.hop", "count.hop_writer", "count.hop.dead_letters"];
    assert_eq!(names(&staged), [&names(&whole)[..], &added].concat());
    assert_eq!(staged.plan.tasks()[..4], whole.plan.tasks());
    let [(_, hop)] = staged.plan.hops().collect::<Vec<_>>()[..] else { panic!("one hop") };
    assert_eq!(hop.topic, "t-hop-count");
    let hop = staged.hop_read_by(hop.reader).unwrap();
    assert_eq!((hop.topic.name.as_str(), hop.partitions), ("t-hop-count", 8));
    assert_eq!(hop.retention.as_secs(), 7 * 24 * 3600);

    let local = checked(&words(CLUSTER, "grouping: {fields: [word]}, scope: host"));
    assert_eq!(names(&local.clone().in_stages()), names(&local));
}

#[test]
fn a_later_stage_retries_as_the_first_unless_told_and_has_a_letter_file_of_its_own() {
    let later = |top: &str| {
        let top = format!(
            "{top}sinks:\n  out: {{file: {{path: o}}, inputs: [{{from: count, grouping: global}}]}}\n"
        );
        let topology = checked(&keyed(&top)).in_stages();
        let reader = testing::id_of(&topology, "out.hop");
        let (source, _) = topology.source(reader).unwrap();
        match topology.letter_store(reader).unwrap() {
            LetterStore::File(FileOrStdio::Path(path)) => {
                (source.retry.attempts, path.to_str().unwrap().to_owned())
            }
            other => panic!("not a file of letters: {other:?}"),
        }
    };
    assert_eq!(later(CLUSTER), (Some(3), "/app/dead.out.jsonl".into()));
    let own = "cluster: {retry: {attempts: 9}, dead_letters: {file: {path: lost}}}\n";
    assert_eq!(later(own), (Some(9), "/app/lost.out".into()));
}

#[test]
fn order_holds_across_a_hop_unless_a_join_could_wait_for_ever() {
    let is_ordered = |component: &str| {
        let text = format!(
            "name: t\ncluster: true\nspouts:\n  a: {{kafka: {{topics: [a]}}}}\n  \
             b: {{kafka: {{topics: [b]}}, ordered: key}}\n{component}"
        );
        let plan = checked(&text).in_stages().plan;
        let reader = plan.hops().map(|(_, hop)| plan.component(hop.reader)).next().unwrap();
        matches!(&reader.kind, Kind::Source(source) if source.ordered == Ordered::Key)
    };
    let [a, b] = ["a", "b"].map(|from| format!("{{from: {from}, grouping: {{fields: [value]}}}}"));
    let bolt =
        |inputs: &str| is_ordered(&format!("bolts: {{x: {{command: x, inputs: [{inputs}]}}}}"));
    assert!(bolt(&b) && !bolt(&a));
    assert!(!bolt(&format!("{a}, {b}")) && !bolt("{from: b, grouping: global}"));
    assert!(is_ordered(&format!("sinks: {{x: {{file: {{path: x}}, inputs: [{a}, {b}]}}}}")));
}

#[test]
fn names_that_no_topic_may_have_still_get_a_topic_each() {
    let topic = |name: &str| {
        let plan = checked(&keyed(CLUSTER).replace("count:", &format!("{name}:"))).in_stages().plan;
        plan.hops().map(|(_, hop)| hop.topic.clone()).next().unwrap()
    };
    let topics = ["zählen", "zöhlen", &"n".repeat(255)].map(topic);
    assert!(
        topics.iter().all(|topic| is_topic_name(topic)) && topics[0] != topics[1],
        "{topics:?}"
    );
}

#[test]
fn what_cannot_work_across_hosts_is_refused() {
    for grouping in ["{partial_key: [word]}", "all", "direct"] {
        refused(&words(CLUSTER, &format!("grouping: {grouping}")), "add `scope: host`");
        plan(&words(CLUSTER, &format!("grouping: {grouping}, scope: host")));
    }
    refused(&words("", "scope: machine"), "host");
    refused(&keyed("cluster: {partitions: 0}\n"), "from 1 to 4096");
    refused(&keyed("cluster: {topic_prefix: a b}\n"), "ASCII letters");
    refused(&keyed(CLUSTER).replace("count:", "count.hop:"), "the host's own");
    refused(&after_lines("cluster: true"), "every host would read this file");
    let both = "name: t\ncluster: true\nexactly_once: true\nspouts: {s: {kafka: {topics: [a]}}}";
    refused(both, "`cluster` cannot go with `exactly_once`");
}

#[test]
fn fingerprints_differ_in_what_hosts_must_agree_on_and_in_nothing_else() {
    let text = keyed(CLUSTER);
    let own = Fingerprint::of(&checked(&text));
    let differences =
        |old, new| own.differences(Fingerprint::of(&checked(&text.replace(old, new))));
    assert_eq!(differences("command: x", "command: y, parallelism: 4, tick: 1s"), [""; 0]);
    assert_eq!(differences("partitions: 8", "partitions: 9"), ["`cluster.partitions`"]);
    let prefixed = "partitions: 8, topic_prefix: other";
    assert_eq!(differences("partitions: 8", prefixed), ["`cluster.topic_prefix`"]);
    assert_eq!(differences("[word, count]", "[word, n]"), ["streams and fields"]);
    assert_eq!(differences("{fields: [word]}", "global"), ["inputs and groupings"]);
    assert_eq!(differences("count:", "tally:")[0], "components");
    assert_eq!(Fingerprint::of(&checked(&text).in_stages()), own);
}

#[test]
fn a_fingerprint_is_written_as_it_always_was() {
    let shape = Fingerprint::of(&checked(&keyed(CLUSTER)));
    assert_eq!(shape.to_string(), "-shape1.fd79ea08.8159b76e.5768782e.38d394c2.8.74e9203f");
    assert_eq!(Fingerprint::in_client_id(&format!("mine{shape}")), Some(shape));
    assert_eq!(Fingerprint::in_client_id("mine-shape1.1.2"), None);

    let reading = Fingerprint::with_topics(&checked(&keyed(CLUSTER)));
    assert!(reading.to_string().ends_with(&shape.to_string()));
    assert_eq!(Fingerprint::in_client_id(&format!("mine{reading}")), Some(reading));
    assert!(reading.differences(shape).is_empty());
}

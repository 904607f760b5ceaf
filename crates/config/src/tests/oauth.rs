use std::time::Duration;

use super::*;

fn clusters(top: &str, spout: &str) -> String {
    format!(
        "name: t\nkafka: {top}\nspouts: {{s: {{kafka: {{topics: [a], {spout}}}}}}}\n\
         sinks: {{o: {{inputs: [s], kafka: {{topic: b}}}}}}"
    )
}

fn commands(top: &str, spout: &str) -> [Option<TokenCommand>; 2] {
    let topology = checked(&clusters(top, spout));
    let (_, subscription) = topology.subscriptions().next().unwrap();
    let Connector::Sink(SinkConfig::Kafka { topic, .. }) = connector(&topology, "o") else {
        panic!()
    };
    [subscription.kafka.oauth.clone(), topic.kafka.oauth.clone()]
}

#[test]
fn a_token_command_is_inherited_until_it_is_replaced_or_ruled_out() {
    let top = "{oauth: {command: get 'a token'}}";
    let [own, inherited] =
        commands(top, "oauth: {command: [other], timeout: 2s}").map(Option::unwrap);
    assert_eq!((own.command, own.timeout), (vec!["other".into()], Duration::from_secs(2)));
    assert_eq!(inherited.command, ["get", "a token"]);
    assert_eq!(inherited.timeout, Duration::from_secs(30));

    for (properties, kept) in [
        ("security.protocol: sasl_plaintext, sasl.mechanism: OAUTHBEARER", true),
        ("security.protocol: PLAINTEXT", false),
        ("sasl.mechanisms: PLAIN", false),
    ] {
        let [spout, _] = commands(top, &format!("properties: {{{properties}}}"));
        assert_eq!(spout.is_some(), kept, "{properties}");
    }
}

#[test]
fn a_token_command_that_cannot_work_is_refused() {
    for (top, expected) in [
        ("{oauth: {}}", "`command`"),
        ("{oauth: {command: []}}", "names no program"),
        ("{oauth: {command: a, timeout: soon}}", "`timeout`"),
        ("{oauth: {command: a}, properties: {sasl.mechanism: PLAIN}}", "`sasl.mechanism`"),
        ("{oauth: {command: a}, properties: {security.protocol: SSL}}", "`security.protocol`"),
    ] {
        refused(&clusters(top, ""), expected);
    }
}

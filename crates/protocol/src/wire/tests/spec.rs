//! The literal messages in `protocol/`, through the real session.

use super::*;

/// The JSON objects in a page's code blocks and code spans.
fn literals(page: &str) -> Vec<&str> {
    let code = page.split('`').map(|part| part.trim_start_matches("json\n").trim_end());
    code.filter(|part| part.starts_with("{\"")).collect()
}

fn is_violation(message: &ChildMessage) -> bool {
    matches!(message, ChildMessage::ProtocolViolation(_))
}

#[test]
fn the_framed_pages_reports_are_understood() {
    let mut reports = literals(include_str!("../../../../../protocol/framed.md"));
    reports.retain(|literal| !literal.contains("\"op\""));
    assert!(reports.len() >= 4);
    for (codec, report) in
        CODECS.into_iter().flat_map(|codec| reports.iter().map(move |it| (codec, it)))
    {
        let task = if report.contains("synced") { SPOUT } else { BOLT };
        let messages = Peer::framed(codec, task).sends(&[report]);
        assert!(
            !messages.is_empty() && !messages.iter().any(is_violation),
            "{report}: {messages:?}"
        );
    }
}

#[test]
fn the_keyed_pages_reports_are_understood() {
    let mut reports = literals(include_str!("../../../../../protocol/keyed.md"));
    reports.retain(|literal| !literal.contains("\"op\""));
    for codec in CODECS {
        let messages = Peer::framed(codec, BOLT).sends(&reports);
        let count = |is: fn(&ChildMessage) -> bool| messages.iter().filter(|it| is(it)).count();
        assert_eq!(count(is_violation), 0, "{messages:?}");
        assert_eq!(count(|it| matches!(it, ChildMessage::Results(_))), 2);
        assert_eq!(count(|it| matches!(it, ChildMessage::Fetch(_))), 1);
        assert_eq!(count(|it| matches!(it, ChildMessage::Fail(Failure { call: Some(2), .. }))), 1);
    }
}

#[test]
fn the_classic_pages_bolt_messages_are_understood() {
    let (bolts, _) =
        include_str!("../../../../../protocol/classic.md").split_once("## Spouts").unwrap();
    let mut sent = literals(bolts);
    sent.retain(|literal| literal.contains("\"command\""));
    assert!(sent.len() >= 8);
    for codec in CODECS {
        let messages = Peer::classic(codec, BOLT).sends(&sent);
        assert!(messages.len() >= 7 && !messages.iter().any(is_violation), "{messages:?}");
    }
}

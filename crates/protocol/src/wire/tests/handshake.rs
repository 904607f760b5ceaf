use serde_json::{Value, json};

use super::*;

fn handshake(plan: Plan, task: TaskId) -> Value {
    serde_json::from_str(&Peer::start(plan, task).received().concat()).unwrap()
}

#[test]
fn the_handshake_has_storms_context_and_the_offer() {
    let offers = [
        (None, json!(["msgpack", "json"])),
        (Some(Codec::Json), json!(["json"])),
        (Some(Codec::Msgpack), json!(["msgpack"])),
    ];
    for (serializer, codecs) in offers {
        let expected = json!({
            "pidDir": "/pids",
            "conf": {"min_length": 2, "ratio": -0.5},
            "context": {
                "componentid": "split", "taskid": 2,
                "task->component": {"1": "lines", "2": "split", "3": "tally", "4": "tally"},
                "streams": ["default", "pairs"],
                "stream->outputfields": {"default": ["word"], "pairs": ["left", "right"]},
                "stream->target->grouping": {"default": {"tally": {"type": "FIELDS", "fields": ["word"]}}},
                "source->stream->fields": {"lines": {"default": ["value"]}},
                "source->stream->grouping": {"lines": {"default": {"type": "SHUFFLE"}}},
                "polybolt": {
                    "versions": [1], "codecs": codecs, "role": "bolt",
                    "inputs": {"lines": {"default": ["value"]}},
                    "concurrency": 1, "retry": true, "values": true, "decimals": true,
                    "max_frame_bytes": LIMIT,
                },
            },
        });
        assert_eq!(handshake(plan(serializer), BOLT), expected);
    }
}

#[test]
fn only_the_offer_has_field_names_that_crash_pystorm() {
    for (name, kept) in
        [("größe", true), ("class", false), ("_id", false), ("1st", false), ("m²", false)]
    {
        let mut plan = plan(None);
        plan.components[0].outputs[0].fields = vec![name.into()];
        let context = &handshake(plan, BOLT)["context"];
        assert_eq!(
            context["source->stream->fields"]["lines"]["default"].is_array(),
            kept,
            "{name}"
        );
        assert_eq!(context["polybolt"]["inputs"]["lines"]["default"], json!([name]));
    }
}

#[test]
fn a_batch_setting_is_offered_only_when_set() {
    let mut plan = plan(None);
    let Kind::Bolt(bolt) = &mut plan.components[1].kind else { panic!() };
    bolt.process.batch_age = Some(Duration::from_millis(50));
    assert_eq!(handshake(plan, BOLT)["context"]["polybolt"]["batch"], json!({"age_ms": 50}));
}

#[test]
fn text_and_logs_before_the_pid_are_logged_at_once() {
    for codec in CODECS {
        let mut peer = Peer::greeted(codec, SPOUT);
        assert_eq!(
            peer.writes("loading é\r\n\n".as_bytes()),
            Ok(vec![log(Level::Info, "loading é")])
        );
        assert_eq!(
            peer.sends(&[r#"{"command": "log", "msg": "early"}"#]),
            [log(Level::Info, "early")]
        );
        peer.writes(b"{'no': 'newline'}").unwrap();
        let greeted = ChildMessage::Handshake(Dialect::Classic);
        let expected = [log(Level::Info, "{'no': 'newline'}"), greeted, ChildMessage::Ready];
        assert_eq!(peer.sends(&[r#"{"pid": 7}"#]), expected);
    }
}

#[test]
fn text_printed_before_an_early_exit_is_logged() {
    for codec in CODECS {
        let messages = Peer::greeted(codec, BOLT).exits_after(b"usage: split");
        assert_eq!(messages, Ok(vec![log(Level::Info, "usage: split")]));
    }
}

#[test]
fn frames_start_after_the_answers_line_ending() {
    let answer =
        "\u{feff}{\"pid\":7,\r\n\"polybolt\":{\"version\":1,\"codec\":\"msgpack\"}}\r\nend\r\n";
    let bytes = [answer.as_bytes(), b"\0\0\0\x08\x81\xa5ready\xc3"].concat();
    for size in 1..=bytes.len() {
        let mut peer = Peer::start(plan(None), BOLT);
        let messages: Vec<_> =
            bytes.chunks(size).flat_map(|part| peer.writes(part).unwrap()).collect();
        assert_eq!(messages, [ChildMessage::Handshake(Dialect::Framed), ChildMessage::Ready]);
    }
}

#[test]
fn an_answer_in_the_other_codec_names_the_setting() {
    let msgpack = [&b"hello\n"[..], &packed(r#"{"pid": 7}"#)].concat();
    assert_mentions(
        &Peer::greeted(Codec::Json, BOLT).error_message(&msgpack),
        &["`serializer: msgpack`"],
    );
    let json = b"{\"pid\": 7}\nend\n";
    assert_mentions(
        &Peer::greeted(Codec::Msgpack, BOLT).error_message(json),
        &["`serializer: json`"],
    );
}

#[test]
fn a_wrong_answer_is_refused_in_words() {
    let answers = [
        (
            r#"{"pid": 7, "polybolt": {"version": 2, "codec": "json"}}"#,
            "version 2, but the host offered only 1",
        ),
        (
            r#"{"pid": 7, "polybolt": {"version": 1, "codec": "msgpack"}}"#,
            "`msgpack`, but the host offered only json",
        ),
        (r#"{"command": "emit", "tuple": [1]}"#, "before answering the handshake"),
        (r#"{"pid": seven}"#, "invalid JSON"),
    ];
    for (answer, words) in answers {
        let mut peer = Peer::greeted(Codec::Json, BOLT);
        assert_mentions(&peer.error_message(&peer.encode(&[answer])), &[words]);
    }
}

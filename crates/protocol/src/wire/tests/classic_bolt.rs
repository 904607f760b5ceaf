use super::*;

const ERROR: &str = r#"{"command": "error", "msg": "boom"}"#;
const ACK: &str = r#"{"command": "ack", "id": "0"}"#;

fn fail(id: TupleId) -> String {
    format!(r#"{{"command": "fail", "id": "{id}"}}"#)
}

fn failure(id: TupleId, error: Option<&str>, continues: bool) -> ChildMessage {
    let error = error.map(Into::into);
    ChildMessage::Fail(Failure {
        ids: vec![id..id + 1],
        error,
        reject: false,
        transient: false,
        call: None,
        continues,
    })
}

/// Sends the tuple with this id, and a heartbeat.
fn feed(peer: &mut Peer, id: TupleId) -> usize {
    peer.receives(ChildCommand::Tuples(delivery(id, tuples(&["[1]"]))));
    peer.receives(ChildCommand::Heartbeat).len()
}

#[test]
fn a_bolt_is_ready_at_its_first_sync() {
    for codec in CODECS {
        let mut peer = Peer::greeted(codec, BOLT);
        assert_eq!(peer.sends(&[r#"{"pid": 7}"#]), [ChildMessage::Handshake(Dialect::Classic)]);
        let heartbeat = r#"{"id":"h1","comp":null,"stream":"__heartbeat","task":-1,"tuple":[]}"#;
        assert_eq!(peer.received(), [heartbeat]);
        assert_eq!(peer.sends(&[SYNC, SYNC]), [ChildMessage::Ready]);
    }
}

#[test]
fn inputs_have_storms_keys_with_the_tuple_last() {
    for codec in CODECS {
        let mut peer = Peer::classic(codec, BOLT);
        let received = peer
            .receives(ChildCommand::Tuples(delivery(9, tuples(&[r#"["a\nend\n"]"#, "[null]"]))));
        let expected = [
            r#"{"id":"9","comp":"lines","stream":"default","task":1,"tuple":["a\nend\n"]}"#,
            r#"{"id":"10","comp":"lines","stream":"default","task":1,"tuple":[null]}"#,
        ];
        assert_eq!(received, expected);
        let tick = r#"{"id":"11","comp":"__system","stream":"__tick","task":-1,"tuple":[5]}"#;
        assert_eq!(peer.receives(ChildCommand::Tick(11)), [tick]);
        assert_eq!(peer.receives(ChildCommand::TaskIds(vec![TaskId(3), TaskId(4)])), ["[3,4]"]);
        assert!(peer.receives(ChildCommand::Flush).is_empty());
    }
}

#[test]
fn a_tick_of_a_fraction_of_a_second_holds_a_float() {
    let mut plan = plan(None);
    let Kind::Bolt(bolt) = &mut plan.components[1].kind else { panic!() };
    bolt.tick = Some(Duration::from_millis(3900));
    let mut peer = Peer::start(plan, BOLT);
    peer.sends(&[r#"{"pid": 7}"#]);
    assert!(peer.receives(ChildCommand::Tick(0)).concat().ends_with(r#""tuple":[3.9]}"#));
}

#[test]
fn emits_take_storms_defaults() {
    let asking = |emit| Emit { wants_task_ids: true, ..emit };
    let cases = [
        (r#""stream": null, "task": 0, "anchors": []"#, asking(run(&["[1]"], Anchors::None))),
        (
            r#""anchors": "4", "need_task_ids": null"#,
            asking(run(&["[1]"], Anchors::Single(vec![4]))),
        ),
        (
            r#""anchors": ["4", "h2", 5], "need_task_ids": false"#,
            run(&["[1]"], Anchors::Several(vec![vec![4, 5]])),
        ),
        (
            r#""task": 3, "need_task_ids": true"#,
            Emit { direct: Some(3), ..run(&["[1]"], Anchors::None) },
        ),
    ];
    for codec in CODECS {
        for (keys, expected) in cases.clone() {
            let message = format!(r#"{{"tuple": [1], {keys}, "command": "emit"}}"#);
            assert_eq!(
                Peer::classic(codec, BOLT).sends(&[&message]),
                [ChildMessage::Emit(expected)]
            );
        }
    }
}

#[test]
fn a_bad_emit_is_still_owed_its_task_ids() {
    for codec in CODECS {
        let messages =
            Peer::classic(codec, BOLT).sends(&[r#"{"command": "emit", "anchors": ["2"]}"#]);
        let [ChildMessage::BadEmit { anchors, wants_task_ids: true, .. }] = &messages[..] else {
            panic!("{messages:?}")
        };
        assert_eq!(anchors, &[2]);
    }
}

#[test]
fn neighbours_merge_within_one_read_only() {
    let quiet = r#"{"command": "emit", "tuple": [1], "anchors": ["0"], "need_task_ids": false}"#;
    for codec in CODECS {
        let mut peer = Peer::classic(codec, BOLT);
        peer.messages.push(emit(&["[0]"], Anchors::Single(vec![9])));
        let messages = peer.sends(&[quiet, quiet, ACK, r#"{"command": "ack", "id": "1"}"#]);
        let merged = emit(&["[1]", "[1]"], Anchors::Single(vec![0, 0]));
        assert_eq!(messages[1..], [merged, ChildMessage::Ack(vec![0..2])]);
    }
}

#[test]
fn an_emit_passes_the_acks_of_other_tuples_but_not_its_anchors() {
    let emits = |id| {
        format!(r#"{{"command":"emit","tuple":[{id}],"anchors":["{id}"],"need_task_ids":false}}"#)
    };
    let second_ack = r#"{"command": "ack", "id": "1"}"#;
    for codec in CODECS {
        let mut peer = Peer::classic(codec, BOLT);
        assert_eq!(
            peer.sends(&[&emits(0), ACK, &emits(1), second_ack, &emits(0)]),
            [
                emit(&["[0]", "[1]"], Anchors::Single(vec![0, 1])),
                ChildMessage::Ack(vec![0..2]),
                emit(&["[0]"], Anchors::Single(vec![0])),
            ]
        );
    }
}

#[test]
fn a_heartbeats_answer_covers_what_was_sent_before_it() {
    for codec in CODECS {
        let mut peer = Peer::classic(codec, BOLT);
        for id in 0..4 {
            assert_eq!(feed(&mut peer, id), 1);
        }
        assert_eq!(peer.sends(&[SYNC]), [progress(1, 1)]);
        // An old storm.py knows no heartbeats, and its user's code acks or fails them.
        assert_eq!(
            peer.sends(&[r#"{"command": "ack", "id": "h4"}"#]),
            [progress(2, 2), progress(3, 3)]
        );
        assert_eq!(peer.sends(&[r#"{"command": "fail", "id": "h5"}"#]), [progress(4, 4)]);
    }
}

#[test]
fn pystorms_extra_sync_answers_no_heartbeat() {
    for codec in CODECS {
        let mut peer = Peer::classic(codec, BOLT);
        feed(&mut peer, 0);
        let expected = [log(Level::Error, "boom"), failure(0, Some("boom"), false)];
        assert_eq!(peer.sends(&[ERROR, SYNC, &fail(0)]), expected);
        let extras = peer.received().len();
        assert_eq!(peer.sends(&vec![SYNC; 1 + extras]), [progress(1, 1)]);
        assert_eq!(feed(&mut peer, 1), 1);
        assert_eq!(peer.sends(&[SYNC]), [progress(2, 2)]);
    }
}

#[test]
fn an_answer_mistaken_for_an_extra_sync_stalls_nothing() {
    let mut peer = Peer::classic(Codec::Json, BOLT);
    feed(&mut peer, 0);
    peer.sends(&[ACK, ERROR, SYNC]);
    let received = peer.received().len();
    assert_eq!(peer.sends(&vec![SYNC; received]), [progress(1, 1)]);
    for id in 1..4 {
        let received = feed(&mut peer, id);
        assert_eq!(peer.sends(&vec![SYNC; received]), [progress(id + 1, id + 1)]);
    }
}

#[test]
fn an_error_explains_the_fails_that_follow_it() {
    for codec in CODECS {
        let sent = [ERROR, &fail(1), &fail(2), ERROR, &fail(3), ACK, &fail(4), &fail(5)];
        let mut messages = Peer::classic(codec, BOLT).sends(&sent);
        messages.retain(|message| matches!(message, ChildMessage::Fail(_)));
        let boom = Some("boom");
        let expected = [
            (1, boom, false),
            (2, boom, true),
            (3, boom, false),
            (4, None, false),
            (5, None, false),
        ];
        assert_eq!(messages, expected.map(|(id, error, continues)| failure(id, error, continues)));
    }
}

#[test]
fn logs_and_metrics_are_taken_in_any_shape() {
    let sent = [
        r#"{"command": "log", "msg": "a", "level": 3}"#,
        r#"{"command": "log", "msg": 5, "level": "loud"}"#,
        r#"{"command": "metrics", "name": "seen", "params": 3}"#,
    ];
    let seen = ChildMessage::Metric("seen".into(), Metric::Histogram(vec![3.0]));
    for codec in CODECS {
        let expected = [log(Level::Warn, "a"), log(Level::Info, "5"), seen.clone()];
        assert_eq!(Peer::classic(codec, BOLT).sends(&sent), expected);
    }
    let garbled = b"{\"command\": \"log\", \"msg\": \"\xbe \\udcbe\"}\nend\n";
    let messages = Peer::classic(Codec::Json, BOLT).writes(garbled);
    assert_eq!(messages, Ok(vec![log(Level::Info, "\u{fffd} \\udcbe")]));
}

#[test]
fn minor_violations_are_reported_and_survived() {
    let violations = [
        (r#"{"command": "dance"}"#, "`dance`"),
        (r#"{"id": "0"}"#, "no `command`"),
        (r#"{"command": "ack", "id": "-66"}"#, "`-66`"),
        (r#"{"command": "fail", "id": "18446744073709551615"}"#, "never given"),
        (r#"{"command": "metrics", "name": "m", "params": [1]}"#, "not a number"),
    ];
    for (codec, (sent, words)) in
        CODECS.into_iter().flat_map(|codec| violations.map(|it| (codec, it)))
    {
        let messages = Peer::classic(codec, BOLT).sends(&[sent, ACK]);
        let [ChildMessage::ProtocolViolation(violation), ChildMessage::Ack(_)] = &messages[..]
        else {
            panic!("{messages:?}")
        };
        assert_mentions(violation, &[words]);
    }
}

#[test]
fn printed_text_ahead_of_a_message_is_a_minor_violation() {
    let prints =
        ["hello é\n", "no newline", "{'a': \"}\"}\n", "{\"command\": \"ls\"}\n", "say \"hi"];
    for (codec, print) in CODECS.into_iter().flat_map(|codec| prints.map(|it| (codec, it))) {
        let mut peer = Peer::classic(codec, BOLT);
        let ack = peer.encode(&[r#"{"command": "ack", "id": "0", "note": "\"{\\"}"#]);
        let messages = peer.writes(&[print.as_bytes(), &ack].concat()).unwrap();
        let [ChildMessage::ProtocolViolation(violation), ChildMessage::Ack(_)] = &messages[..]
        else {
            panic!("{messages:?}")
        };
        assert_mentions(violation, &[print.trim(), "stderr"]);
    }
}

#[test]
fn json_may_be_laid_out_in_any_way() {
    let layouts = [
        "\u{feff}{\"command\":\"ack\",\"id\":\"0\"}\r\nend\r\n",
        "\n{\n\"command\" : \"ack\",\n\n\"id\":\"0\"\n}\n\nend \n",
        "{\"command\":\"ack\",\"id\":\"0\"}\rend\r",
    ];
    for layout in layouts {
        let messages = Peer::classic(Codec::Json, BOLT).writes(layout.repeat(2).as_bytes());
        assert_eq!(messages, Ok(vec![ChildMessage::Ack(vec![0..1, 0..1])]));
    }
    let messages = Peer::classic(Codec::Json, BOLT).writes(b"end\n");
    assert_eq!(messages, Ok(vec![ChildMessage::ProtocolViolation("sent an empty message".into())]));
}

#[test]
fn what_cannot_be_parsed_is_quoted() {
    let junk = [
        ("garbage", "stderr"),
        ("{'command': 'sync'}", "key must be a string"),
        (r#"{"command": "emit", "tuple": [1,]}"#, "trailing comma"),
        (r#"{"command": "fail", "id": "0"} {"command": "ack", "id": "0"}"#, "`end` is missing"),
    ];
    for (text, words) in junk {
        let mut peer = Peer::classic(Codec::Json, BOLT);
        assert_mentions(&peer.error_message(&peer.encode(&[text])), &[text, words]);
    }
    assert_mentions(
        &Peer::classic(Codec::Msgpack, BOLT).error_message(b"\x91\x01"),
        &[r"\x91", "not a map"],
    );
}

#[test]
fn an_endless_message_is_refused_once_past_the_limit() {
    for (codec, start) in [(Codec::Json, &b"{"[..]), (Codec::Msgpack, b"\x81\xa1a\xdd\x7f\0\0\0")] {
        let mut peer = Peer::classic(codec, BOLT);
        peer.writes(start).unwrap();
        let accepted = (0..2 * LIMIT).take_while(|_| peer.writes(b"1").is_ok()).count();
        assert!(accepted.abs_diff(LIMIT) < 10, "{accepted}");
    }
}

#[test]
fn the_end_of_output_tells_text_from_a_cut_message() {
    let unended = Peer::classic(Codec::Json, BOLT).exits_after(format!("{ACK}\nend").as_bytes());
    assert_eq!(unended, Ok(vec![ChildMessage::Ack(vec![0..1])]));
    let printed = Peer::classic(Codec::Json, BOLT).exits_after(b"one\n{'two': 2}\n");
    assert_eq!(printed, Ok(vec![log(Level::Info, "one"), log(Level::Info, "{'two': 2}")]));
    for codec in CODECS {
        let ack = Peer::classic(codec, BOLT).encode(&[ACK]);
        for cut in 1..ack.len() - 1 {
            let outcome = Peer::classic(codec, BOLT).exits_after(&ack[..cut]);
            assert!(matches!(outcome, Err(WireError::Truncated(_))), "{outcome:?}");
        }
    }
}

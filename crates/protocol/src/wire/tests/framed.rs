use super::*;

#[test]
fn each_command_is_one_frame() {
    let keyed =
        Delivery { keys: vec![9, 4_000_000_000], ..delivery(4, tuples(&["[1.0]", "[NaN]"])) };
    let batch = Batch {
        txid: 3,
        attempt: 2,
        time_ms: 9,
        watermark_ms: -1,
        journal_id: "j".into(),
        is_durable: true,
        last_written: 2,
        ..Batch::default()
    };
    let frames = [
        (
            ChildCommand::Tuples(keyed),
            r#"{"op":"tuples","source":"lines","stream":"default","task":1,"id":4,"tuples":[[1.0],[{"$float":"NaN"}]],"keys":[9,4000000000]}"#,
        ),
        (
            ChildCommand::Carrying(
                delivery(0, tuples(&["[1]", "[2]"])),
                vec![Some(b"\x81\xa6offset\x07"[..].into()), None],
            ),
            r#"{"op":"tuples","source":"lines","stream":"default","task":1,"id":0,"tuples":[[1],[2]],"origins":[{"offset":7},null]}"#,
        ),
        (ChildCommand::Tick(6), r#"{"op":"tick","id":6}"#),
        (ChildCommand::Flush, r#"{"op":"flush"}"#),
        (
            ChildCommand::Begin(batch.clone(), None),
            r#"{"op":"begin","batch":{"txid":3,"attempt":2,"time":9,"watermark":-1,"journal_id":"j"}}"#,
        ),
        (
            ChildCommand::Begin(batch, Some(0)),
            r#"{"op":"begin","batch":{"txid":3,"attempt":2,"time":9,"watermark":-1,"journal_id":"j","shard":0,"last_written":2,"durable":true}}"#,
        ),
        (ChildCommand::Complete(7), r#"{"op":"complete","id":7}"#),
        (ChildCommand::Forget, r#"{"op":"forget"}"#),
        (ChildCommand::Activate, r#"{"op":"activate"}"#),
        (ChildCommand::Next(64), r#"{"op":"next","count":64}"#),
        (
            ChildCommand::Settle { acks: vec![7..10], fails: vec![] },
            r#"{"op":"settle","acks":[[7,3]],"fails":[]}"#,
        ),
        (ChildCommand::Deactivate, r#"{"op":"deactivate"}"#),
    ];
    for codec in CODECS {
        let mut peer = Peer::framed(codec, BOLT);
        for (command, frame) in frames.clone() {
            assert_eq!(peer.receives(command), [frame]);
        }
        assert!(peer.receives(ChildCommand::Heartbeat).is_empty());
    }
}

#[test]
fn a_retry_is_never_rounded_down_and_gives_way_to_a_rejection() {
    let failure = |reject| Failure {
        ids: vec![2..3],
        error: None,
        reject,
        transient: false,
        call: None,
        continues: false,
    };
    let report = r#"{"fails": [{"ids": [[2, 1]], "retry_after_ms": 1500.2}, {"ids": [[2, 1]], "retry_after_ms": -4},
        {"ids": [[2, 1]], "retry_after_ms": 9, "reject": true}]}"#;
    let expected = [
        ChildMessage::Postpone(failure(false), Duration::from_millis(1501)),
        ChildMessage::Postpone(failure(false), Duration::ZERO),
        ChildMessage::Fail(failure(true)),
    ];
    for codec in CODECS {
        assert_eq!(Peer::framed(codec, BOLT).sends(&[report]), expected);
    }
}

#[test]
fn a_failure_is_transient_only_if_it_says_so_and_is_no_rejection() {
    let failure = |reject, transient| {
        let (ids, error) = (vec![2..3], None);
        ChildMessage::Fail(Failure { ids, error, reject, transient, call: None, continues: false })
    };
    let report = r#"{"fails": [{"ids": [[2, 1]], "transient": true}, {"ids": [[2, 1]], "transient": false},
        {"ids": [[2, 1]]}, {"ids": [[2, 1]], "transient": true, "reject": true}]}"#;
    let expected =
        [failure(false, true), failure(false, false), failure(false, false), failure(true, false)];
    for codec in CODECS {
        assert_eq!(Peer::framed(codec, BOLT).sends(&[report]), expected);
        let wrong = r#"{"fails": [{"ids": [[2, 1]], "transient": "yes"}]}"#;
        let mut peer = Peer::framed(codec, BOLT);
        assert_mentions(
            &peer.error_message(&peer.encode(&[wrong])),
            &["transient", "true or false"],
        );
    }
}

#[test]
fn a_report_applies_in_one_order_whatever_the_order_of_its_keys() {
    let report = r#"{"ready": true, "fatal": "no licence", "extend_ms": 9, "later": [{"x": 1}], "synced": null,
        "metrics": [{"value": 3, "kind": "counter", "name": "seen"}, {"name": "size", "kind": "histogram", "values": [1.5, NaN, 8]}],
        "busy_us": 41.5, "acks": [[0, 2], [9, 0]], "fails": [{"reject": true, "error": "bad", "ids": [[2, 1]]}],
        "emits": [{"anchors": [0, 1], "task": 3, "tuples": [["a", 1], ["b", 2]], "stream": "pairs"}],
        "logs": [{"text": "slow", "level": "warn"}], "handled": 3, "read": 4}"#;
    let pairs = run(&[r#"["a", 1]"#, r#"["b", 2]"#], Anchors::Single(vec![0, 1]));
    let expected = [
        progress(4, 3),
        log(Level::Warn, "slow"),
        ChildMessage::Emit(Emit { stream: StreamId(1), direct: Some(3), ..pairs }),
        ChildMessage::Fail(Failure {
            ids: vec![2..3],
            error: Some("bad".into()),
            reject: true,
            transient: false,
            call: None,
            continues: false,
        }),
        ChildMessage::Ack(vec![0..2]),
        ChildMessage::Busy(Duration::from_micros(41)),
        ChildMessage::Metric("seen".into(), Metric::Counter(3.0)),
        ChildMessage::Metric("size".into(), Metric::Histogram(vec![1.5, 8.0])),
        ChildMessage::Extend(Duration::from_millis(9)),
        ChildMessage::Fatal("no licence".into()),
        ChildMessage::Ready,
    ];
    for codec in CODECS {
        assert_eq!(Peer::framed(codec, BOLT).sends(&[report]), expected);
    }
}

#[test]
fn progress_fills_in_what_a_report_leaves_out() {
    for codec in CODECS {
        let reports = [r#"{"read": 5, "handled": 1}"#, r#"{"handled": 3}"#, "{}", r#"{"read": 6}"#];
        let expected = [progress(5, 1), progress(5, 3), progress(6, 6)];
        assert_eq!(Peer::framed(codec, BOLT).sends(&reports), expected);
    }
}

#[test]
fn anchors_may_be_mixed_in_a_run() {
    let report =
        r#"{"emits": [{"tuples": [[1], [2], [3], [4]], "anchors": [7, null, [7, 8], 9]}]}"#;
    let anchors = Anchors::Several(vec![vec![7], vec![], vec![7, 8], vec![9]]);
    for codec in CODECS {
        let expected = [emit(&["[1]", "[2]", "[3]", "[4]"], anchors.clone())];
        assert_eq!(Peer::framed(codec, BOLT).sends(&[report]), expected);
    }
}

#[test]
fn a_bad_tuple_fails_alone_and_keeps_a_spouts_numbers_right() {
    let report = r#"{"emits": [{"tuples": [[1], [2, 2], 3, [4]], "id": 10}, {"tuples": [[5]], "id": 14, "stream": "nope"}],
        "synced": true, "ended": true}"#;
    let expected = [
        emit(&["[1]"], Anchors::Roots(10)),
        bad_emit(&[11], "emitted 2 values on the stream `default`, whose fields are [value]"),
        bad_emit(&[12], "emitted a tuple that is not a list on the stream `default`"),
        emit(&["[4]"], Anchors::Roots(13)),
        bad_emit(
            &[14],
            "emitted on the stream `nope`, which is not among its declared `outputs` [default, odd]",
        ),
        ChildMessage::Synced { ended: true },
    ];
    for codec in CODECS {
        assert_eq!(Peer::framed(codec, SPOUT).sends(&[report]), expected);
    }
}

#[test]
fn a_bad_value_names_its_field_and_spares_its_neighbours() {
    let deep = |open: &[u8], close: &[u8]| [open.repeat(300), close.to_vec()].concat();
    let values = [
        (Codec::Json, b"9".repeat(4097), "4096 characters"),
        (Codec::Json, b"9".repeat(5000), "4096 characters"),
        (Codec::Json, br#"["]\"", "\ud800"]"#.to_vec(), "lone surrogate"),
        (Codec::Json, b"\"\xbe\"".to_vec(), "not valid UTF-8"),
        (Codec::Json, deep(b"[", &b"]".repeat(300)), "64 deep"),
        (Codec::Msgpack, b"\xa1\xbe".to_vec(), "not valid UTF-8"),
        (Codec::Msgpack, b"\xd4\x02\x02".to_vec(), "ext type"),
        (Codec::Msgpack, b"\xd6\x011,50".to_vec(), "JSON number"),
        (Codec::Msgpack, b"\x81\x01\x02".to_vec(), "key is not text"),
        (Codec::Msgpack, deep(b"\x91", b"\0"), "64 deep"),
    ];
    let report = r#"{"emits":[{"stream":"pairs","tuples":[[0,99],[1,1]],"anchors":[5,6]}]}"#;
    for (codec, value, cause) in values {
        let (body, mark): (_, &[u8]) = match codec {
            Codec::Json => (report.into(), b"99"),
            Codec::Msgpack => (packed(report), b"c"),
        };
        // 99 is `c` in msgpack, whose first use is the value.
        let at = memchr::memmem::find(&body, mark).unwrap();
        let mut peer = Peer::framed(codec, BOLT);
        let frame = peer.wrap(&[&body[..at], &value, &body[at + mark.len()..]].concat());
        let messages = peer.writes(&frame).unwrap();
        let [ChildMessage::BadEmit { anchors, error, .. }, ChildMessage::Emit(good)] =
            &messages[..]
        else {
            panic!("{messages:?}")
        };
        assert_mentions(error, &["`right`", cause]);
        assert_eq!((&anchors[..], &good.tuples), (&[5][..], &tuples(&["[1, 1]"])));
    }
}

#[test]
fn a_malformed_report_gives_nothing_but_keeps_those_before_it() {
    let reports = [
        (r#"{"acks": [[0, 1]], "read": -1}"#, "`read` must be"),
        (r#"{"acks": [0, 1]}"#, "[first, count]"),
        (r#"{"acks": [[0, 1, 2]]}"#, "[first, count]"),
        (r#"{"emits": [{"tuples": [[1]], "anchors": []}]}"#, "as long as `tuples`"),
        (r#"{"emits": [{}]}"#, "`tuples` must be"),
        ("[]", "not a map"),
    ];
    for (codec, (report, words)) in
        CODECS.into_iter().flat_map(|codec| reports.map(|it| (codec, it)))
    {
        let mut peer = Peer::framed(codec, BOLT);
        assert_mentions(
            &peer.error_message(&peer.encode(&[r#"{"ready": true}"#, report])),
            &[words],
        );
        assert_eq!(peer.messages, [ChildMessage::Ready]);
    }
}

#[test]
fn a_print_is_quoted_with_advice() {
    let error_message = Peer::framed(Codec::Msgpack, BOLT).error_message(b"hello \x1b[31m\xff\n");
    assert_mentions(&error_message, &[r"`hello \u{1b}[31m\xff\n`", "stderr"]);
    assert!(Peer::framed(Codec::Json, BOLT).error_message(&b"x".repeat(9999)).len() < 400);
}

#[test]
fn a_long_frame_is_refused_from_its_length() {
    let mut peer = Peer::framed(Codec::Json, BOLT);
    assert_eq!(
        peer.writes(&peer.wrap(("{}".to_owned() + &" ".repeat(LIMIT - 2)).as_bytes())),
        Ok(vec![])
    );
    assert_mentions(
        &peer.error_message(&(LIMIT as u32 + 1).to_be_bytes()),
        &["100001", "max_frame_bytes"],
    );
}

#[test]
fn a_flood_of_bad_tuples_is_refused() {
    let mut peer = Peer::start(Plan { max_frame_bytes: 1 << 20, ..plan(None) }, BOLT);
    peer.sends(&[r#"{"pid": 7, "polybolt": {"version": 1, "codec": "json"}}"#]);
    peer.framed = true;
    let report = format!(r#"{{"emits": [{{"tuples": [{}0]}}]}}"#, "0,".repeat(300_000));
    assert_mentions(&peer.error_message(&peer.encode(&[&report])), &["more than 262144"]);
}

#[test]
fn a_half_written_frame_is_an_error_at_the_end() {
    for codec in CODECS {
        let frame = Peer::framed(codec, BOLT).encode(&[r#"{"read": 1}"#]);
        for cut in 1..frame.len() {
            let outcome = Peer::framed(codec, BOLT).exits_after(&frame[..cut]);
            assert!(matches!(outcome, Err(WireError::Truncated(_))), "{outcome:?}");
        }
        assert_eq!(Peer::framed(codec, BOLT).exits_after(&frame), Ok(vec![progress(1, 1)]));
    }
}

#[test]
fn nulls_step_from_one_anchor_to_the_next() {
    let report = r#"{"emits": [{"tuples": [null, [1], [2], null, null, [3], null], "from": 6}]}"#;
    let expected = ChildMessage::Emit(run(&["[1]", "[2]", "[3]"], Anchors::Single(vec![7, 7, 9])));
    for codec in CODECS {
        assert_eq!(Peer::framed(codec, BOLT).sends(&[report]), std::slice::from_ref(&expected));
    }
}

#[test]
fn one_field_tuples_travel_as_bare_values_with_a_child_that_asks() {
    let mut peer = Peer::greeted(Codec::Msgpack, BOLT);
    peer.sends(&[r#"{"pid": 7, "polybolt": {"version": 1, "codec": "msgpack", "values": true}}"#]);
    peer.framed = true;
    let mut sent = tuples(&["[null]", "[[1]]"]);
    sent.push(b"\xdc\x00\x01\x07");
    assert_eq!(
        peer.receives(ChildCommand::Tuples(delivery(4, sent))),
        [
            r#"{"op":"tuples","source":"lines","stream":"default","task":1,"id":4,"values":[null,[1],7]}"#
        ]
    );

    let report = r#"{"emits": [{"values": [null, "a", [2], null, 3], "from": 6}]}"#;
    let expected = emit(&[r#"["a"]"#, "[[2]]", "[3]"], Anchors::Single(vec![7, 7, 8]));
    assert_eq!(peer.sends(&[report]), [expected]);
}

#[test]
fn bare_values_are_checked_as_tuples_are() {
    let long = "x".repeat(40);
    let report = packed(&format!(r#"{{"emits": [{{"from": 6, "values": ["{long}", null, 1]}}]}}"#));
    let start = report.iter().position(|&byte| byte == b'x').unwrap();
    for at in start..start + long.len() {
        let (mut peer, mut broken) = (Peer::framed(Codec::Msgpack, BOLT), report.clone());
        broken[at] = 0xff;
        let messages = peer.writes(&peer.wrap(&broken)).unwrap();
        assert!(matches!(&messages[0], ChildMessage::BadEmit { anchors, .. } if anchors == &[6]));
        assert_eq!(messages[1..], [emit(&["[1]"], Anchors::Single(vec![7]))]);
    }

    let report = r#"{"emits": [{"stream": "pairs", "values": [1], "from": 6}]}"#;
    let error = "emitted 1 value on the stream `pairs`, whose fields are [left, right]";
    assert_eq!(Peer::framed(Codec::Msgpack, BOLT).sends(&[report]), [bad_emit(&[6], error)]);
    let mut peer = Peer::framed(Codec::Json, BOLT);
    assert_mentions(&peer.error_message(&peer.encode(&[report])), &["values", "only in msgpack"]);
}

#[test]
fn a_result_with_a_bad_value_fails_its_own_turn() {
    // `{"results": [[6, 1], [7, {1: 2}], [8, 3]]}`
    let packed = b"\x81\xa7results\x93\x92\x06\x01\x92\x07\x81\x01\x02\x92\x08\x03";
    let text = br#"{"results": [[6, 1], [7, {"$bytes": 2}], [8, 3]]}"#;
    for (codec, body) in [(Codec::Msgpack, &packed[..]), (Codec::Json, text)] {
        let mut peer = Peer::framed(codec, BOLT);
        let messages = peer.writes(&peer.wrap(body)).unwrap();
        let [results, ChildMessage::Fail(failure)] = &messages[..] else { panic!("{messages:?}") };
        assert_eq!(*results, ChildMessage::Results(tuples(&["[6, 1]", "[8, 3]"])));
        assert_eq!((&failure.ids[..], failure.call), (&[7..8][..], None));
        assert_mentions(failure.error.as_deref().unwrap(), &["bad value in the state"]);
    }
}

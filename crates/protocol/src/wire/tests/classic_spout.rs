use super::*;

const NEXT: &str = r#"{"command":"next","id":""}"#;
const UNTRACKED: &str = r#"{"command": "emit", "tuple": [1], "id": null, "need_task_ids": false}"#;
const SYNCED: ChildMessage = ChildMessage::Synced { ended: false };

fn tracked(id: &str, tuple: &str) -> String {
    format!(r#"{{"command": "emit", "id": {id}, "tuple": {tuple}, "need_task_ids": false}}"#)
}

/// How many `next` commands one `Next` becomes, if each is answered with `answer`.
fn nexts(codec: Codec, count: usize, answer: &[&str]) -> usize {
    let mut peer = Peer::classic(codec, SPOUT);
    let (mut received, mut commands) = (peer.receives(ChildCommand::Next(count)), 0);
    while !received.is_empty() {
        assert_eq!(received, [NEXT]);
        commands += 1;
        let synced = peer.sends(answer).contains(&SYNCED);
        received = peer.received();
        assert_eq!(synced, received.is_empty());
    }
    commands
}

#[test]
fn next_repeats_until_enough_came_or_nothing_did() {
    for codec in CODECS {
        assert_eq!(nexts(codec, 5, &[UNTRACKED, UNTRACKED, SYNC]), 3);
        assert_eq!(nexts(codec, 5, &[SYNC]), 1);
        assert_eq!(nexts(codec, 1000, &[UNTRACKED, SYNC]), 64);
    }
}

#[test]
fn outcomes_go_one_by_one_under_the_spouts_own_ids() {
    for codec in CODECS {
        let mut peer = Peer::classic(codec, SPOUT);
        let emits = [
            tracked("false", "[1]"),
            UNTRACKED.into(),
            tracked(r#"[1,"a"]"#, "[]"),
            tracked("false", "[2]"),
        ];
        let messages = peer.sends(&emits.each_ref().map(String::as_str));
        let expected = [
            emit(&["[1]"], Anchors::Roots(0)),
            emit(&["[1]"], Anchors::None),
            bad_emit(&[1], "emitted 0 values on the stream `default`, whose fields are [value]"),
            emit(&["[2]"], Anchors::Roots(2)),
        ];
        assert_eq!(messages, expected);

        let ack = r#"{"command":"ack","id":false}"#;
        assert_eq!(
            peer.receives(ChildCommand::Settle { acks: vec![0..1, 2..3], fails: vec![1..2] }),
            [ack]
        );
        for command in [ack, r#"{"command":"fail","id":[1,"a"]}"#] {
            assert_eq!(peer.sends(&[SYNC]), []);
            assert_eq!(peer.received(), [command]);
        }
        assert_eq!(peer.sends(&[SYNC, SYNC]), [SYNCED]);
        assert!(peer.received().is_empty());
    }
}

#[test]
fn an_id_outside_the_value_model_comes_back_as_written_on_one_line() {
    let mut peer = Peer::classic(Codec::Json, SPOUT);
    peer.sends(&[&tracked("[123456789012345678901234567890,\n1.50]", "[1]")]);
    let received = peer.receives(ChildCommand::Settle { acks: vec![0..1], fails: vec![] });
    assert_eq!(received, [r#"{"command":"ack","id":[123456789012345678901234567890, 1.50]}"#]);
}

#[test]
fn task_ids_go_ahead_of_the_next_command() {
    let mut peer = Peer::classic(Codec::Json, SPOUT);
    peer.receives(ChildCommand::Next(2));
    peer.sends(&[r#"{"command": "emit", "tuple": [1]}"#, SYNC]);
    assert!(peer.received().is_empty());
    assert_eq!(peer.receives(ChildCommand::TaskIds(vec![BOLT])), ["[2]", NEXT]);
}

#[test]
fn the_sync_after_an_error_answers_a_spouts_command() {
    for codec in CODECS {
        let mut peer = Peer::classic(codec, SPOUT);
        assert_eq!(peer.receives(ChildCommand::Activate), [r#"{"command":"activate","id":""}"#]);
        assert!(peer.receives(ChildCommand::Deactivate).is_empty());
        let messages = peer.sends(&[r#"{"command": "error", "msg": "boom"}"#, SYNC]);
        assert_eq!(messages, [log(Level::Error, "boom"), SYNCED]);
        assert_eq!(peer.received(), [r#"{"command":"deactivate","id":""}"#]);
    }
}

use super::*;

const NEXT: &str = r#"{"command":"next","id":""}"#;
const UNTRACKED: &str = r#"{"command": "emit", "tuple": [1], "id": null, "need_task_ids": false}"#;
const SYNCED: ChildMessage = ChildMessage::Synced { ended: false };

fn tracked(id: &str, tuple: &str) -> String {
    format!(r#"{{"command": "emit", "id": {id}, "tuple": {tuple}, "need_task_ids": false}}"#)
}

/// How many `next` commands one order becomes, if each is answered with `answer`.
fn nexts(codec: Codec, count: usize, answer: &[&str]) -> usize {
    let mut peer = Peer::classic(codec, SPOUT);
    let (mut heard, mut commands) = (peer.gets(ChildCommand::Next(count)), 0);
    while !heard.is_empty() {
        assert_eq!(heard, [NEXT]);
        commands += 1;
        let synced = peer.says(answer).contains(&SYNCED);
        heard = peer.hears();
        assert_eq!(synced, heard.is_empty());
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
        let messages = peer.says(&emits.each_ref().map(String::as_str));
        let expected = [
            emit(&["[1]"], Anchors::Roots(0)),
            emit(&["[1]"], Anchors::None),
            bad_emit(&[1], "emitted 0 values on the stream `default`, whose fields are [value]"),
            emit(&["[2]"], Anchors::Roots(2)),
        ];
        assert_eq!(messages, expected);

        let ack = r#"{"command":"ack","id":false}"#;
        assert_eq!(
            peer.gets(ChildCommand::Settle { acks: vec![0..1, 2..3], fails: vec![1..2] }),
            [ack]
        );
        for command in [ack, r#"{"command":"fail","id":[1,"a"]}"#] {
            assert_eq!(peer.says(&[SYNC]), []);
            assert_eq!(peer.hears(), [command]);
        }
        assert_eq!(peer.says(&[SYNC, SYNC]), [SYNCED]);
        assert!(peer.hears().is_empty());
    }
}

#[test]
fn an_id_outside_the_value_model_comes_back_as_written_on_one_line() {
    let mut peer = Peer::classic(Codec::Json, SPOUT);
    peer.says(&[&tracked("[123456789012345678901234567890,\n1.50]", "[1]")]);
    let heard = peer.gets(ChildCommand::Settle { acks: vec![0..1], fails: vec![] });
    assert_eq!(heard, [r#"{"command":"ack","id":[123456789012345678901234567890, 1.50]}"#]);
}

#[test]
fn task_ids_go_ahead_of_the_next_command() {
    let mut peer = Peer::classic(Codec::Json, SPOUT);
    peer.gets(ChildCommand::Next(2));
    peer.says(&[r#"{"command": "emit", "tuple": [1]}"#, SYNC]);
    assert!(peer.hears().is_empty());
    assert_eq!(peer.gets(ChildCommand::TaskIds(vec![BOLT])), ["[2]", NEXT]);
}

#[test]
fn the_sync_after_an_error_answers_a_spouts_command() {
    for codec in CODECS {
        let mut peer = Peer::classic(codec, SPOUT);
        assert_eq!(peer.gets(ChildCommand::Activate), [r#"{"command":"activate","id":""}"#]);
        assert!(peer.gets(ChildCommand::Deactivate).is_empty());
        let messages = peer.says(&[r#"{"command": "error", "msg": "boom"}"#, SYNC]);
        assert_eq!(messages, [log(Level::Error, "boom"), SYNCED]);
        assert_eq!(peer.hears(), [r#"{"command":"deactivate","id":""}"#]);
    }
}

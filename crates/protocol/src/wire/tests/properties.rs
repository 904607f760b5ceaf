use polybolt_core::value::samples::{any_value, seeded};
use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::wire::decimals::is_in;

/// A ready bolt in each dialect and codec.
fn peers() -> impl Iterator<Item = Peer> {
    CODECS.into_iter().flat_map(|codec| [Peer::framed(codec, BOLT), Peer::classic(codec, BOLT)])
}

/// How a peer emits each tuple, anchored to the input 0.
fn emitting(peer: &Peer, tuples: &Tuples) -> Vec<u8> {
    let messages: Vec<_> = (tuples.iter().map(shown))
        .map(|tuple| match peer.framed {
            true => format!(r#"{{"emits": [{{"tuples": [{tuple}], "anchors": [0]}}]}}"#),
            false => format!(r#"{{"command": "emit", "tuple": {tuple}, "anchors": ["0"]}}"#),
        })
        .collect();
    peer.encode(&messages.iter().map(String::as_str).collect::<Vec<_>>())
}

fn emitted(messages: &[ChildMessage]) -> Tuples {
    let runs = messages.iter().map(|message| match message {
        ChildMessage::Emit(emit) => &emit.tuples,
        other => panic!("{other:?}"),
    });
    runs.flat_map(Tuples::iter).collect()
}

fn any_tuples() -> impl Strategy<Value = Tuples> {
    let tuple = any_value().prop_map(|value| [&[0x91], &value[..]].concat());
    prop::collection::vec(tuple, 1..4).prop_map(|tuples| tuples.into_iter().collect())
}

#[test]
fn the_deepest_value_is_delivered_whole() {
    let deepest = format!("{}{}", "[".repeat(65), "]".repeat(65));
    for mut peer in peers() {
        let received = peer.receives(ChildCommand::Tuples(delivery(
            0,
            [[vec![0x91; 64], vec![0x90]].concat()].into_iter().collect(),
        )));
        assert_mentions(&received[0], &[&deepest]);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn emits_arrive_exact_when_split_at_every_byte(tuples in any_tuples()) {
        for mut peer in peers() {
            let bytes = emitting(&peer, &tuples);
            prop_assert_eq!(&emitted(&peer.writes(&bytes)?), &tuples);
            let messages: Vec<_> = bytes.chunks(1).flat_map(|byte| peer.writes(byte).unwrap()).collect();
            prop_assert_eq!(&emitted(&messages), &tuples);
            prop_assert_eq!(peer.exits_after(b""), Ok(vec![]));
        }
    }

    #[test]
    fn deliveries_hold_each_tuple_exact(tuples in any_tuples()) {
        let receive = |mut peer: Peer| peer.receives(ChildCommand::Tuples(delivery(0, tuples.clone()))).concat();
        for received in CODECS.map(Peer::with_decimals).map(receive) {
            prop_assert!(tuples.iter().all(|tuple| received.contains(&shown(tuple))));
        }
        for peer in peers() {
            let loses_decimals = peer.codec == Codec::Msgpack;
            let received = receive(peer);
            let mut unchanged = tuples.iter().filter(|tuple| !(loses_decimals && is_in(tuple)));
            prop_assert!(unchanged.all(|tuple| received.contains(&shown(tuple))));
        }
    }

    #[test]
    fn damaged_output_never_yields_an_unchecked_tuple(
        tuples in any_tuples(),
        damage in prop::collection::vec(any::<(Index, u8)>(), 12),
    ) {
        for (mut peer, (at, byte)) in damage.into_iter().flat_map(|it| peers().map(move |peer| (peer, it))) {
            let mut bytes = emitting(&peer, &tuples);
            *at.get_mut(&mut bytes) = byte;
            for message in peer.exits_after(&bytes).unwrap_or(peer.messages) {
                let ChildMessage::Emit(emit) = message else { continue };
                for tuple in emit.tuples.iter() {
                    prop_assert_eq!(value::check(tuple), Ok(&[][..]));
                    prop_assert_eq!(value::fields(tuple).len(), 1);
                }
            }
        }
    }
}

use super::*;

const EXACT: &str = r#"[[19.90,{"a":[9007199254740993.0,1.5]},18446744073709551616,-1e400,"b"]]"#;
const NEAREST: &str =
    r#"[[19.9,{"a":[9007199254740992.0,1.5]},"18446744073709551616","-1e400","b"]]"#;

/// The end of the one message that carries a tuple, from the tuple on.
fn delivered(peer: &mut Peer, tuples: Tuples) -> String {
    let [message] = &peer.receives(ChildCommand::Tuples(delivery(0, tuples)))[..] else { panic!() };
    message[message.find('[').unwrap()..].to_owned()
}

#[test]
fn a_child_that_agrees_gets_the_digits_and_in_json_a_mark() {
    let sent = |codec, tuple| delivered(&mut Peer::with_decimals(codec), tuples(&[tuple]));
    assert_eq!(sent(Codec::Msgpack, EXACT), format!("[{EXACT}]}}"));
    assert_eq!(sent(Codec::Json, EXACT), format!(r#"[{EXACT}],"decimals":true}}"#));
    assert_eq!(sent(Codec::Json, "[19.9]"), "[[19.9]]}");
}

#[test]
fn any_other_child_gets_floats_in_msgpack_and_the_digits_in_json() {
    for (codec, expected) in [(Codec::Msgpack, NEAREST), (Codec::Json, EXACT)] {
        let framed = delivered(&mut Peer::framed(codec, BOLT), tuples(&[EXACT]));
        assert_eq!(framed, format!("[{expected}]}}"));
        let classic = delivered(&mut Peer::classic(codec, BOLT), tuples(&[EXACT]));
        assert_eq!(classic, format!("{expected}}}"));
    }
}

#[test]
fn a_decimal_is_replaced_in_every_ext_form_and_bytes_that_resemble_one_are_not() {
    let forms: [(&[u8], &str); 6] = [
        (b"\x91\xd4\x017", "7"),
        (b"\x91\xd6\x011.50", "1.5"),
        (b"\x91\xc7\x05\x01-1.50", "-1.5"),
        (b"\x91\xc8\x00\x04\x011.50", "1.5"),
        (b"\x91\xc9\x00\x00\x00\x14\x0118446744073709551615", "18446744073709551615"),
        (b"\x91\xc4\x06\xd6\x011.50", r#"{"$bytes":"1gExLjUw"}"#),
    ];
    for (tuple, expected) in forms {
        let mut peer = Peer::framed(Codec::Msgpack, BOLT);
        assert_eq!(
            delivered(&mut peer, [tuple].into_iter().collect()),
            format!("[[{expected}]]}}")
        );
    }
}

#[test]
fn an_emitted_decimal_keeps_its_digits() {
    let report = format!(r#"{{"emits": [{{"tuples": [{EXACT}]}}]}}"#);
    for codec in CODECS {
        assert_eq!(Peer::with_decimals(codec).sends(&[&report]), [emit(&[EXACT], Anchors::None)]);
    }
}

//! What the host stores in Kafka, and must be able to read whatever a topic holds.

use polybolt_core::{HopRecord, value};
use polybolt_kafka::reread_journal;

/// A journal with every part. Each `|` begins a value that an input may replace, and a space ends it.
const JOURNAL: &str = r#"{"version":|2 ,"id":|"j" ,"shards":{"s":|4 },
"finished":{"txid":|7 ,"attempt":|1 ,"time":|5 ,"watermark":|5 },
"offsets":{"g":{"t":{|"0" :|10 }}},"logs":|{} ,"last_written":{"s":{"newest":|7 ,"behind":[|0 ,|3 ]}},
"pending":[{"batch":{"txid":|8 ,"attempt":|2 ,"time":|6 ,"watermark":|6 },"sealed_depth":|1 ,
"ranges":[{"spout":|"in" ,"topic":|"t" ,"partition":|0 ,"from":|10 ,"to":|20 ,"records":|10 ,
"excluded":[{"offset":|12 ,"component":|"b" ,"error":|"e" ,"attempts":|3 }]}],
"excluded_tuples":[{"receiver":|"s" ,"hash":|9 ,"component":|"s" ,"error":|"e" ,"attempts":|3 }]}]}"#;

/// A hop record holds only checked values, and is the same when it is written again.
pub fn hop(data: &[u8]) {
    let Ok(record) = HopRecord::decode(data) else { return };
    for part in value::fields(record.tuple).chain(record.origin) {
        assert_eq!(value::check(part), Ok(&[][..]));
    }
    let mut written = Vec::new();
    record.encode(&mut written);
    assert_eq!(HopRecord::decode(&written), Ok(record));
}

/// A journal that can be read is the same when it is written again.
///
/// Random bytes are seldom a journal, so the input's lines also replace the values of a sound one.
pub fn journal(data: &[u8]) {
    let plan = &crate::PLANS[0];
    assert!(reread_journal(&filled(b""), plan).is_ok());
    for json in [data, &filled(data)] {
        if let Ok(written) = reread_journal(json, plan) {
            assert_eq!(reread_journal(&written, plan).unwrap(), written);
        }
    }
}

fn filled(data: &[u8]) -> Vec<u8> {
    let (mut pieces, mut lines) = (JOURNAL.split('|'), data.split(|&byte| byte == b'\n'));
    let mut json = Vec::from(pieces.next().unwrap());
    for (value, rest) in pieces.map(|piece| piece.split_once(' ').unwrap()) {
        json.extend(lines.next().filter(|line| !line.is_empty()).unwrap_or(value.as_bytes()));
        json.extend(rest.as_bytes());
    }
    json
}

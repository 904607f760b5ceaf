//! Where a change stands in the source's log. This alone relates the changes of different partitions.

use polybolt_core::value::Value;
use polybolt_formats::debezium::part;
use serde::{Deserialize, Serialize};

/// Changes that are further apart go by their times, since a restored or replaced source starts its log anew.
const SAME_LOG_MS: u64 = 3_600_000;
/// A binary log's offset has the file's number above this many bits.
const FILE_BITS: u32 = 40;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// PostgreSQL's LSN, Oracle's SCN, or the file and place in MySQL's binary log.
    pub offset: Option<u64>,
    /// The MySQL server that made the change. A snapshot names none.
    pub server: Option<u64>,
    pub ms: Option<u64>,
}

impl Position {
    /// Reads an event's `source`.
    pub fn of(source: &[u8]) -> Self {
        let number = |name| match Value::of(part(source, name)?) {
            Value::Int(number) => u64::try_from(number).ok(),
            Value::Text(text) => text.rsplit('.').next()?.parse().ok(),
            _ => None,
        };
        let in_binary_log =
            || number("file")?.checked_mul(1 << FILE_BITS)?.checked_add(number("pos")?);
        // Protobuf has 0 for a number that is absent.
        let known = |number: Option<u64>| number.filter(|&number| number > 0);
        Self {
            offset: known(number("lsn").or_else(|| number("scn")).or_else(in_binary_log)),
            server: known(number("server_id")),
            ms: known(number("ts_ms")),
        }
    }

    /// Whether it is known to be the earlier one.
    pub fn precedes(&self, other: &Self) -> bool {
        let times = self.ms.zip(other.ms);
        let same_log = self.server.zip(other.server).is_none_or(|(one, other)| one == other)
            && times.is_none_or(|(one, other)| one.abs_diff(other) <= SAME_LOG_MS);
        let compared = self.offset.zip(other.offset).filter(|_| same_log).or(times);
        compared.is_some_and(|(one, other)| one < other)
    }
}

#[cfg(test)]
mod tests {
    use polybolt_core::value::json::{self, Mode};

    use super::*;

    #[test]
    fn changes_go_by_the_log_unless_it_may_be_another() {
        let at = |source: &str| {
            let mut packed = Vec::new();
            json::parse(source.as_bytes(), Mode::Plain, &mut packed).unwrap();
            Position::of(&packed)
        };
        let in_order = [
            [r#"{"lsn": 5, "ts_ms": 2000}"#, r#"{"lsn": 6, "ts_ms": 1000}"#],
            [r#"{"lsn": 900, "ts_ms": 1000}"#, r#"{"lsn": 6, "ts_ms": 9000000}"#],
            [r#"{"lsn": null, "ts_ms": 1000}"#, r#"{"lsn": 6, "ts_ms": 1001}"#],
            [r#"{"scn": "99"}"#, r#"{"scn": "100"}"#],
            [r#"{"file": "a.b.999999", "pos": 900}"#, r#"{"file": "a.b.1000000", "pos": 4}"#],
            [
                r#"{"server_id": 0, "file": "b.1", "pos": 4, "ts_ms": 2000}"#,
                r#"{"server_id": 7, "file": "b.1", "pos": 5, "ts_ms": 1000}"#,
            ],
            [
                r#"{"server_id": 7, "file": "b.9", "pos": 4, "ts_ms": 1000}"#,
                r#"{"server_id": 8, "file": "b.1", "pos": 4, "ts_ms": 2000}"#,
            ],
        ];
        for sources in in_order {
            let [first, second] = sources.map(at);
            assert!(first.precedes(&second), "{sources:?}");
            assert!(!second.precedes(&first) && !first.precedes(&first), "{sources:?}");
        }
    }
}

//! A source that changes at random, whose partitions are read in any order and read again. The servers are tested in
//! `tests/sql`, and Debezium itself in `tests/debezium`.

use std::collections::BTreeMap;

use polybolt_config::testing::{id_of, topology};
use polybolt_config::{Connector, SinkConfig};
use polybolt_connector::testing::{TestSink, tuples};
use polybolt_core::SinkEvent;
use polybolt_core::value::samples::seeded;
use polybolt_formats::debezium::UNAVAILABLE;
use proptest::collection::vec;
use proptest::prelude::*;
use rusqlite::Connection;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::SqlSink;

const TOPOLOGY: &str = "
spouts:
  in: {kafka: {topics: [t]}, format: {debezium: json}}
sinks:
  out: {inputs: [in], sql: {url: 'sqlite:db', table: t}}";
const KEYS: usize = 6;
const PARTITIONS: usize = 3;

struct Fixture {
    sink: TestSink,
    database: Connection,
    _folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        // Each commit is synced, which in memory takes no time.
        let folder = TempDir::new_in("/dev/shm").unwrap();
        let database = Connection::open(folder.path().join("db")).unwrap();
        let table = "CREATE TABLE t (id INT PRIMARY KEY, a TEXT NOT NULL, b TEXT NOT NULL)";
        database.execute_batch(table).unwrap();
        let topology = topology(TOPOLOGY, folder.path());
        let id = id_of(&topology, "out");
        let Connector::Sink(SinkConfig::Sql(config)) = &topology.connectors[&id] else { panic!() };
        let sink = SqlSink::new(&topology.plan, id, config);
        Self {
            sink: TestSink::start("out", sink, id_of(&topology, "in")),
            database,
            _folder: folder,
        }
    }

    #[track_caller]
    fn write(&mut self, events: &[String]) {
        let events: Vec<_> = events.iter().map(String::as_str).collect();
        assert!(self.sink.write(tuples(&events)).is_empty(), "{events:#?}");
    }

    fn rows(&self) -> BTreeMap<usize, [String; 2]> {
        let mut query = self.database.prepare("SELECT id, a, b FROM t").unwrap();
        let rows =
            query.query_map([], |it| Ok((it.get::<_, u8>(0)?.into(), [it.get(1)?, it.get(2)?])));
        rows.unwrap().map(Result::unwrap).collect()
    }

    fn entries(&self) -> i64 {
        let query = "SELECT count(*) FROM polybolt_replicas";
        self.database.query_row(query, [], |row| row.get(0)).unwrap()
    }
}

#[derive(Default)]
struct Source {
    rows: BTreeMap<usize, [String; 2]>,
    partitions: [Vec<String>; PARTITIONS],
    lsn: usize,
}

impl Source {
    fn change(&mut self, kind: u8, id: usize, other: usize, edits: [bool; 2]) {
        self.lsn += 1;
        let fresh = format!("v{}", self.lsn);
        if kind == 0 {
            self.rows.clear();
            return self.log(other, Json::Null, "t", Json::Null, false);
        }
        let Some(mut row) = self.rows.remove(&id) else {
            self.log(id, json!({"id": id}), "c", json!({"a": fresh, "b": fresh}), false);
            self.rows.insert(id, [fresh.clone(), fresh]);
            return;
        };
        let [a, b] = edits.map(|is_edited| if is_edited { &fresh } else { UNAVAILABLE });
        let after = json!({"a": a, "b": b});
        row.iter_mut().zip(edits).filter(|it| it.1).for_each(|(cell, _)| cell.clone_from(&fresh));
        let moves = kind > 15 && other != id && !self.rows.contains_key(&other);
        if moves || kind < 8 {
            self.log(id, json!({"id": id}), "d", Json::Null, moves);
            self.partitions[id % PARTITIONS].push(json!([{"id": id}, null]).to_string());
        }
        if kind >= 8 {
            let (id, op) = if moves { (other, "c") } else { (id, "u") };
            self.log(id, json!({"id": id}), op, after, moves);
            self.rows.insert(id, row);
        }
    }

    fn log(&mut self, hash: usize, key: Json, op: &str, after: Json, moves: bool) {
        let event =
            json!({"op": op, "after": after, "source": {"lsn": self.lsn}, "key_changed": moves});
        self.partitions[hash % PARTITIONS].push(json!([key, event]).to_string());
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_replica_equals_its_source_however_partitions_are_read_and_replayed(
        changes in vec((0..40_u8, 0..KEYS, 0..KEYS, prop::array::uniform2(prop::bool::weighted(0.2))), 1..60),
        reads in vec((0..PARTITIONS, 1..12_usize, prop::option::weighted(0.3, 0..20_usize)), 0..25),
    ) {
        let (mut source, mut fixture) = (Source::default(), Fixture::new());
        for (kind, id, other, edits) in changes {
            source.change(kind, id, other, edits);
        }
        let mut offsets = [0_usize; PARTITIONS];
        let rest = (0..PARTITIONS).map(|partition| (partition, usize::MAX, None));
        for (partition, count, rewind) in reads.into_iter().chain(rest) {
            let (events, offset) = (&source.partitions[partition], &mut offsets[partition]);
            let start = offset.saturating_sub(rewind.unwrap_or(0));
            *offset = start.saturating_add(count).min(events.len());
            if start < *offset {
                fixture.write(&events[start..*offset]);
            }
        }
        prop_assert_eq!(fixture.rows(), source.rows);
    }
}

#[test]
fn a_change_that_cannot_be_applied_is_rejected_with_the_reason() {
    let row = json!({"a": "", "b": ""});
    let gaps = json!({"a": UNAVAILABLE, "b": ""});
    let event = |op, after: &Json| json!({"op": op, "after": after, "source": {"lsn": 1}});
    let cases = [
        (json!([{"id": 1}, {}]), "not a change event"),
        (json!([{"id": 1}, event("m", &row)]), "not a change event"),
        (json!([{"id": 1}, {"op": "d"}]), "has no `source`"),
        (json!([{"id": 1}, event("u", &Json::Null)]), "has no `after`"),
        (json!([null, event("c", &row)]), "message.key.columns"),
        (json!([{"id": 1, "shop": 2}, null]), "(id, shop), but the replica's has (id)"),
        (json!([{"id": "x"}, event("c", &row)]), "the column `id` (INT) cannot hold"),
        (json!([{"id": 1}, event("c", &gaps)]), "lacks the header `__debezium.oldkey`"),
        (json!([{"id": 1}, event("u", &gaps)]), "no row to take it from"),
    ];
    let mut fixture = Fixture::new();
    for (tuple, reason) in cases {
        fixture.sink.send(tuples(&[&tuple.to_string()]));
        let event = fixture.sink.next();
        assert!(matches!(&event, SinkEvent::Rejected(_, why) if why.contains(reason)), "{event:?}");
    }
    assert!(fixture.rows().is_empty());
}

#[test]
fn a_deleted_keys_entry_is_pruned_and_an_entry_of_another_version_stops_the_run() {
    let (mut source, mut fixture) = (Source::default(), Fixture::new());
    for id in [0, 0, 3] {
        source.change(1, id, 0, [false; 2]);
    }
    fixture.write(&source.partitions[0]);
    assert_eq!(fixture.entries(), 3);

    let a_week_later = "UPDATE polybolt_replicas SET expires_ms = expires_ms - 7 * 86400000 - 1;
        UPDATE polybolt_replicas SET state = json_set(state, '$.table.pruned_ms', 0) WHERE entry = 'table'";
    fixture.database.execute_batch(a_week_later).unwrap();
    let last = &source.partitions[0][3..];
    fixture.write(last);
    assert_eq!(fixture.entries(), 2);

    fixture.database.execute_batch("UPDATE polybolt_replicas SET version = 2").unwrap();
    fixture.sink.send(tuples(&[&last[0]]));
    let event = fixture.sink.next();
    assert!(matches!(&event, SinkEvent::Failed(why) if why.contains("version 2")), "{event:?}");
}

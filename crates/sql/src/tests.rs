//! The steps of a batch, in orders that a real run rarely shows. The servers are tested in `tests/sql`.

use std::sync::Arc;

use polybolt_config::testing::{id_of, topology};
use polybolt_config::{Connector, SinkConfig, Topology};
use polybolt_connector::testing::{TestSink, tuples};
use polybolt_core::{Batch, SinkEvent, SinkStep, Txid};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::SqlSink;

const TOPOLOGY: &str = "
exactly_once: true
spouts:
  in: {file: {path: in}, format: json, outputs: [value.k, value.n, value.tag]}
sinks:
  out: {inputs: [in], sql: {url: 'sqlite:db', table: t, key: k, add: n}}";

struct Fixture {
    topology: Arc<Topology>,
    database: Connection,
    _folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let database = Connection::open(folder.path().join("db")).unwrap();
        database.execute_batch("CREATE TABLE t (k TEXT PRIMARY KEY, n INT, tag UNIQUE)").unwrap();
        let topology = topology(TOPOLOGY, folder.path());
        Self { topology, database, _folder: folder }
    }

    fn host(&self) -> TestSink {
        let (topology, id) = (&self.topology, id_of(&self.topology, "out"));
        let Connector::Sink(SinkConfig::Sql(config)) = &topology.connectors[&id] else { panic!() };
        TestSink::start("out", SqlSink::new(&topology.plan, id, config), id_of(topology, "in"))
    }

    fn number(&self, query: &str) -> i64 {
        self.database.query_row(query, [], |row| row.get(0)).unwrap()
    }

    /// The sum of the table, and the stored txid.
    fn state(&self) -> [i64; 2] {
        ["SELECT sum(n) FROM t", "SELECT txid FROM polybolt_commits"]
            .map(|query| self.number(query))
    }
}

fn begin(sink: &TestSink, txid: Txid, journal: &str) {
    let batch = Batch { txid, journal_id: journal.into(), is_durable: true, ..Batch::default() };
    sink.handle.step(SinkStep::Begin(batch));
}

fn stage(sink: &mut TestSink, txid: Txid, rows: &[&str]) {
    begin(sink, txid, "ours");
    assert!(sink.write(tuples(rows)).is_empty());
}

fn commit(sink: &mut TestSink, txid: Txid, rows: &[&str]) -> SinkEvent {
    stage(sink, txid, rows);
    sink.handle.step(SinkStep::Commit);
    sink.next()
}

#[track_caller]
fn assert_fails(sink: &TestSink, words: &str) {
    let event = sink.next();
    assert!(matches!(&event, SinkEvent::Failed(why) if why.contains(words)), "{event:?}");
}

const ONE: &[&str] = &[r#"["a", 1, null]"#];

#[test]
fn a_batch_that_is_repeated_or_comes_late_adds_nothing() {
    let fixture = Fixture::new();
    let (mut old, mut new) = (fixture.host(), fixture.host());
    for txid in [1, 1, 2] {
        assert_eq!(commit(&mut new, txid, ONE), SinkEvent::Committed);
    }
    assert_eq!(commit(&mut old, 1, ONE), SinkEvent::Committed);
    assert_eq!(fixture.state(), [2, 2]);
}

#[test]
fn a_successor_waits_for_an_open_transaction_and_then_skips_its_batch() {
    let fixture = Fixture::new();
    let (mut old, mut new) = (fixture.host(), fixture.host());
    stage(&mut old, 1, ONE);
    let successor = std::thread::spawn(move || commit(&mut new, 1, ONE));
    old.handle.step(SinkStep::Commit);
    assert_eq!(
        [old.next(), successor.join().unwrap()],
        [SinkEvent::Committed, SinkEvent::Committed]
    );
    assert_eq!(fixture.state(), [1, 1]);
}

#[test]
fn a_transaction_that_is_dropped_leaves_neither_rows_nor_txid() {
    let fixture = Fixture::new();
    let (mut old, mut new) = (fixture.host(), fixture.host());
    stage(&mut old, 1, ONE);
    stage(&mut old, 1, ONE);
    old.handle.step(SinkStep::Rollback);
    assert_eq!(commit(&mut new, 1, &[r#"["a", 10, null]"#]), SinkEvent::Committed);
    assert_eq!(fixture.state(), [10, 1]);
}

#[test]
fn another_journal_stops_the_run_with_a_statement_that_cures_it() {
    let fixture = Fixture::new();
    commit(&mut fixture.host(), 5, ONE);
    let other_host = fixture.host();
    begin(&other_host, 1, "theirs");
    let SinkEvent::Failed(why) = other_host.next() else { panic!("it went on") };
    assert!(why.contains("the journal ours (up to batch 5), and this run has the journal theirs"));
    fixture.database.execute_batch(why.split_once("run: ").unwrap().1).unwrap();
    assert_eq!(fixture.number("SELECT count(*) FROM polybolt_commits"), 0);
}

#[test]
fn an_unknown_version_stops_the_run() {
    let fixture = Fixture::new();
    let mut sink = fixture.host();
    commit(&mut sink, 1, ONE);
    fixture.database.execute_batch("UPDATE polybolt_commits SET version = 2").unwrap();
    begin(&sink, 2, "ours");
    assert_fails(&sink, "has version 2 for this sink");
}

#[test]
fn a_row_that_only_the_commit_refuses_is_tried_alone_and_then_stops_the_run() {
    let fixture = Fixture::new();
    let (mut sink, clashing) = (fixture.host(), [r#"["a", 1, "x"]"#, r#"["b", 1, "x"]"#]);
    assert!(matches!(commit(&mut sink, 1, &clashing), SinkEvent::Aborted(_)));
    begin(&sink, 1, "ours");
    sink.send(tuples(&clashing));
    assert_fails(&sink, "batch 1 has a row that cannot be written: UNIQUE constraint failed");
    assert_eq!(fixture.number("SELECT count(*) FROM t"), 0);
}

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
        Self::of(TOPOLOGY)
    }

    fn of(yaml: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let database = Connection::open(folder.path().join("db")).unwrap();
        database.execute_batch("CREATE TABLE t (k TEXT PRIMARY KEY, n INT, tag UNIQUE)").unwrap();
        let topology = topology(yaml, folder.path());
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

fn batch(txid: Txid, journal: &str) -> Batch {
    Batch { txid, journal_id: journal.into(), is_durable: true, ..Batch::default() }
}

fn begin(sink: &TestSink, txid: Txid, journal: &str) {
    sink.handle.step(SinkStep::Begin(batch(txid, journal)));
}

fn stage(sink: &mut TestSink, txid: Txid, rows: &[&str]) {
    begin(sink, txid, "ours");
    assert!(sink.write(tuples(rows)).is_empty());
}

fn commit(sink: &mut TestSink, txid: Txid, rows: &[&str]) -> SinkEvent {
    commit_batch(sink, batch(txid, "ours"), rows)
}

fn commit_batch(sink: &mut TestSink, batch: Batch, rows: &[&str]) -> SinkEvent {
    sink.handle.step(SinkStep::Begin(batch));
    assert!(sink.write(tuples(rows)).is_empty());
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
fn a_database_that_is_behind_the_journal_stops_the_run_with_a_statement_that_cures_it() {
    let next = Batch { last_written: 7, ..batch(9, "ours") };
    for (stored, words) in [
        (Some(batch(5, "ours")), "behind the journal: batch 7 was committed here"),
        (Some(batch(6, "ours")), "has only batch 6 for this sink"),
        (None, "has no batch for this sink"),
        (Some(batch(20, "theirs")), "came from the journal theirs"),
    ] {
        let fixture = Fixture::new();
        let before = stored.map(|stored| commit_batch(&mut fixture.host(), stored, ONE));
        let host = fixture.host();
        host.handle.step(SinkStep::Begin(next.clone()));
        let SinkEvent::Failed(why) = host.next() else { panic!("it went on") };
        assert!(why.contains(words), "{why}");

        fixture.database.execute_batch(why.split_once("run: ").unwrap().1).unwrap();

        assert_eq!(commit_batch(&mut fixture.host(), next.clone(), ONE), SinkEvent::Committed);
        assert_eq!(fixture.state(), [1 + i64::from(before.is_some()), 9]);
    }
}

#[test]
fn batches_that_gave_the_sink_nothing_are_not_missed() {
    let fixture = Fixture::new();
    let mut sink = fixture.host();
    for (txid, last_written) in [(3, 0), (8, 3), (8, 3), (9, 8)] {
        let batch = Batch { last_written, ..batch(txid, "ours") };
        assert_eq!(commit_batch(&mut sink, batch, ONE), SinkEvent::Committed);
    }
    assert_eq!(fixture.state(), [3, 9]);
}

fn in_memory(txid: Txid, journal: &str) -> Batch {
    Batch { is_durable: false, last_written: txid - 1, ..batch(txid, journal) }
}

#[test]
fn journals_in_memory_write_each_batch_once_and_leave_the_stored_txid_alone() {
    let fixture = Fixture::new();
    commit(&mut fixture.host(), 5, ONE);
    let (mut one, mut other) = (fixture.host(), fixture.host());
    for txid in [1, 1, 2, 1] {
        assert_eq!(commit_batch(&mut one, in_memory(txid, "a"), ONE), SinkEvent::Committed);
        assert_eq!(commit_batch(&mut other, in_memory(txid, "b"), ONE), SinkEvent::Committed);
    }
    assert_eq!(fixture.number("SELECT count(*) FROM polybolt_commits"), 1);
    assert_eq!(fixture.state(), [5, 5]);
    assert_eq!(commit(&mut fixture.host(), 5, ONE), SinkEvent::Committed);
    assert_eq!(fixture.state(), [5, 5]);
}

#[test]
fn a_journal_in_memory_finds_a_batch_whose_commit_got_no_answer() {
    let fixture = Fixture::new();
    commit(&mut fixture.host(), 5, ONE);
    // The row stays, and a new sink knows nothing of the commit: that is what a lost answer leaves.
    let keep = "CREATE TRIGGER keep BEFORE DELETE ON polybolt_commits \
                BEGIN SELECT RAISE(ABORT, 'no'); END";
    fixture.database.execute_batch(keep).unwrap();
    for txid in [1, 1, 2] {
        let outcome = commit_batch(&mut fixture.host(), in_memory(txid, "a"), ONE);
        assert_eq!(outcome, SinkEvent::Committed);
    }
    assert_eq!(fixture.number("SELECT n FROM t"), 3);
}

#[test]
fn steps_keep_their_place_among_deliveries_that_wait() {
    let fixture = Fixture::new();
    let mut sink = fixture.host();
    commit(&mut sink, 1, ONE);
    // Everything queues up behind this lock.
    fixture.database.execute_batch("BEGIN IMMEDIATE").unwrap();
    for (txid, last) in [(2, SinkStep::Rollback), (2, SinkStep::Commit), (3, SinkStep::Commit)] {
        begin(&sink, txid, "ours");
        for _ in 0..3 {
            sink.send(tuples(&[ONE[0]; 9000]));
        }
        sink.handle.step(last);
    }
    fixture.database.execute_batch("ROLLBACK").unwrap();

    let events = std::iter::repeat_with(|| sink.next());
    let is_outcome = |it: &SinkEvent| !matches!(it, SinkEvent::Durable(_) | SinkEvent::Outage(_));
    let outcomes = Vec::from_iter(events.filter(is_outcome).take(2));

    assert_eq!(outcomes, [SinkEvent::Committed, SinkEvent::Committed]);
    assert_eq!(fixture.state(), [54_001, 3]);
}

#[test]
fn a_key_s_rows_take_effect_in_order_through_an_outage_rejections_and_deletes() {
    let plain = TOPOLOGY.replace("exactly_once: true", "exactly_once: false");
    let fixture = Fixture::of(&plain.replace("add: n", "timeout: 1s, delete_when: {n: 0}"));
    let log = "CREATE TABLE log (n INT); INSERT INTO t VALUES ('other', 1, 'taken');
        CREATE TRIGGER i AFTER INSERT ON t BEGIN INSERT INTO log VALUES (new.n); END;
        CREATE TRIGGER u AFTER UPDATE ON t BEGIN INSERT INTO log VALUES (new.n); END;
        CREATE TRIGGER d AFTER DELETE ON t BEGIN INSERT INTO log VALUES (0); END";
    fixture.database.execute_batch(log).unwrap();
    let mut sink = fixture.host();
    sink.write(tuples(&[r#"["a", 1, null]"#]));

    fixture.database.execute_batch("BEGIN IMMEDIATE").unwrap();
    sink.send(tuples(&[r#"["a", 2, null]"#, r#"["a", 3, "taken"]"#, r#"["a", 0, null]"#]));
    assert!(matches!(sink.next(), SinkEvent::Outage(_)));
    sink.send(tuples(&[r#"["a", 4, null]"#, r#"["a", "five", null]"#, r#"["a", 6, "taken"]"#]));
    sink.send(tuples(&[r#"["a", 0, null]"#, r#"["a", 7, null]"#]));
    fixture.database.execute_batch("ROLLBACK").unwrap();

    let answers = std::iter::repeat_with(|| sink.next()).flat_map(|event| match event {
        SinkEvent::Durable(ids) => ids.into_iter().flatten().map(Ok).collect(),
        SinkEvent::Rejected(id, _) => vec![Err(id)],
        SinkEvent::Outage(_) => Vec::new(),
        other => panic!("{other:?}"),
    });
    let answers = Vec::from_iter(answers.take(8));
    assert_eq!(answers, [Ok(1), Err(2), Ok(3), Ok(4), Err(5), Err(6), Ok(7), Ok(8)]);
    assert_eq!(fixture.number("SELECT group_concat(n, '') + 0 FROM log"), 120_407);
}

#[test]
fn a_row_that_no_longer_fits_its_column_stops_a_journalled_batch() {
    let fixture = Fixture::new();
    let mut sink = fixture.host();
    begin(&sink, 1, "ours");
    sink.send(tuples(&[ONE[0], r#"["a", "many", null]"#]));
    assert_fails(&sink, "batch 1 has a row that cannot be written: the column `n`");
    assert_eq!(fixture.number("SELECT count(*) FROM t"), 0);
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

//! Sinks with a key, and `ordered: key`.

use polybolt_core::plan::{Ordered, SinkKind};

use super::*;
use crate::ms;
use crate::scenario::{Chances, Input};

fn four_tasks() -> Node {
    node(Role::Plain, SPOUT, Grouping::Shuffle, 4)
}

fn keyed(kind: SinkKind, from: usize) -> Node {
    Node { has_key: true, ..Node::new(Role::Sink(kind), from) }
}

/// How many keys' last write is not of their last record.
fn stale_keys(scenario: &Scenario) -> usize {
    let key = |record| Some((scenario.key_of(record)?, record));
    let writes = run(scenario).writes.log;
    let table: BTreeMap<_, _> = writes.iter().filter_map(|(_, it)| key(it.id.record)).collect();
    let last: BTreeMap<_, _> = (0..scenario.records).filter_map(key).collect();
    last.into_iter().filter(|(key, record)| table[key] != *record).count()
}

#[test]
fn only_with_order_does_each_key_end_at_its_last_change() {
    let nodes = vec![
        Node { fan_out: 3, ..four_tasks() },
        Node { per_tuple: ms(1), ..node(Role::Plain, 1, Grouping::Shuffle, 4) },
        keyed(SinkKind::Sql, 2),
    ];
    let scenario = Scenario {
        keys: Some(100),
        attempts: None,
        chances: Chances { fail: 0.05, ..Chances::default() },
        faults: [spread(Fault::Rebalance, 5, ms(1000)), vec![(ms(700), Fault::HostKill)]].concat(),
        ..at_least_once(2000, nodes)
    };
    let stale = [Ordered::None, Ordered::AtSinks, Ordered::Key]
        .map(|ordered| stale_keys(&Scenario { ordered, ..scenario.clone() }));
    assert!(stale[0] > 0 && stale[1..] == [0, 0], "{stale:?}");
}

#[test]
fn the_emits_of_one_record_are_written_in_their_order() {
    for guarantee in Guarantee::BOTH {
        let splitting = Node { fan_out: 3, ..Node::new(Role::Plain, SPOUT) };
        let nodes =
            vec![splitting, node(Role::Plain, 1, Grouping::Shuffle, 2), keyed(SinkKind::Sql, 2)];
        let scenario =
            Scenario { ordered: Ordered::AtSinks, ..Scenario::calm(guarantee, 50, nodes) };
        assert_eq!(run(&scenario).totals(3).acked, 150);
    }
}

#[test]
fn one_keys_records_are_written_in_their_order_though_tasks_share_them() {
    for (guarantee, ordered) in
        Guarantee::BOTH.into_iter().flat_map(|it| [(it, Ordered::AtSinks), (it, Ordered::Key)])
    {
        let calm = Scenario::calm(guarantee, 200, vec![four_tasks(), keyed(SinkKind::Kafka, 1)]);
        assert_eq!(run(&Scenario { keys: Some(1), ordered, ..calm }).totals(2).acked, 200);
    }
}

#[test]
fn order_holds_across_a_hop() {
    let nodes = vec![four_tasks(), node(Role::Plain, 1, by_key(), 2), keyed(SinkKind::Sql, 2)];
    let scenario = Scenario {
        cluster: true,
        hosts: 2,
        input: Input::Live,
        keys: Some(10),
        ordered: Ordered::AtSinks,
        chances: Chances { fail: 0.05, ..Chances::default() },
        ..at_least_once(1000, nodes)
    };
    assert_eq!(stale_keys(&scenario), 0);
}

#[test]
fn a_bolt_that_joins_by_hand_never_waits_for_a_sink_that_keeps_order() {
    // With no tick, only a later record of its key frees a tuple.
    let joining = Node { tick: None, ..node(Role::Joining, SPOUT, by_key(), 2) };
    let sink = Node {
        inputs: vec![(SPOUT, Grouping::Shuffle), (1, Grouping::Shuffle)],
        ..keyed(SinkKind::Kafka, 1)
    };
    let scenario = Scenario {
        ordered: Ordered::AtSinks,
        partitions: 2,
        arrival: ms(2000),
        max_pending: 10,
        ..at_least_once(400, vec![joining, sink])
    };
    let world = run(&scenario);
    assert_eq!((world.totals(SPOUT).failed, world.totals(2).acked), (0, 800));
}

#[test]
fn a_key_that_is_stuck_holds_up_no_other_and_is_freed_by_its_dead_letter() {
    let scenario = Scenario {
        keys: Some(10),
        ordered: Ordered::Key,
        attempts: Some(10),
        faults: vec![(ms(3000), Fault::Snapshot)],
        ..at_least_once(1000, vec![flawed(four_tasks(), Flaw::Fail, [0])])
    };
    let world = run(&scenario);
    let behind = (1..1000).filter(|&record| scenario.key_of(record) == Some(0)).count();
    let spout = spout_in(&world.history.snapshots[0]);
    assert_eq!((spout.behind_key, spout.pending), (behind, behind + 1));
    assert_eq!((world.dead().len(), world.totals(SPOUT).acked), (1, 999));
}

#[test]
fn a_signal_lets_the_lines_run_out_so_that_nothing_is_repeated() {
    let scenario = Scenario {
        keys: Some(3),
        ordered: Ordered::Key,
        max_pending: 100,
        faults: spread(Fault::Signal, 2, ms(3000)),
        ..at_least_once(2000, vec![Node { per_tuple: ms(5), ..four_tasks() }])
    };
    let world = run(&scenario);
    assert!(world.totals(SPOUT).read < 2000);
    assert_eq!(world.writes.repeats(), 0);
}

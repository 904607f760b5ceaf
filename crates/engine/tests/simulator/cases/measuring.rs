//! What snapshots say.

use polybolt_core::{BoltSnapshot, ComponentId, RecordStatus, TaskId};

use super::*;
use crate::ms;

fn bolt_in(snapshot: &Snapshot, node: usize) -> &BoltSnapshot {
    let Detail::Bolt(bolt) = &snapshot.components[node].detail else { panic!("not a bolt") };
    bolt
}

#[test]
fn a_classic_bolts_handler_time_is_estimated_even_when_it_is_held_back() {
    let slow = |from, each| Node { per_tuple: ms(each), ..Node::new(Role::Classic, from) };
    let calm = at_least_once(300, vec![slow(SPOUT, 60), slow(1, 200)]);
    let history = run(&Scenario { faults: vec![(ms(30_000), Fault::Snapshot)], ..calm }).history;
    let snapshot = &history.snapshots[0];
    for (node, planted) in [(1, 0.06), (2, 0.2)] {
        let mean = bolt_in(snapshot, node).handler_time.mean().unwrap();
        assert!((mean / planted - 1.0).abs() < 0.1, "{mean} for {planted}");
    }
    let (first, second) = (&snapshot.components[1], &snapshot.components[2]);
    assert!(first.blocked > ms(20_000) && first.blocked == second.full && second.blocked.is_zero());
    assert!(bolt_in(snapshot, 2).busy > bolt_in(snapshot, 2).capacity.mul_f64(0.95));
    assert_eq!(second.inputs, [first.totals.emitted]);
}

#[test]
fn the_oldest_record_is_found_in_the_task_that_keeps_it() {
    let keeping = Node { per_tick: ms(1500), ..node(Role::Keeping, 1, Grouping::Global, 1) };
    let calm = at_least_once(20, vec![Node::new(Role::Batching, SPOUT), keeping]);
    let scenario = Scenario { partitions: 1, faults: vec![(ms(1500), Fault::Snapshot)], ..calm };
    let history = run(&scenario).history;
    let spout = spout_in(&history.snapshots[0]);
    let oldest = spout.oldest.as_ref().unwrap();
    assert_eq!(oldest.status, RecordStatus::Held(ComponentId(2), TaskId(2)));
    assert_eq!(oldest.place.as_ref().map(|(_, offset)| *offset), spout.partitions[0].finished_to);
}

use super::*;
use crate::dataflow::{Tallies, Tally};

const BOLT: ComponentId = ComponentId(1);

/// The tree of a record whose place is `index`.
fn register(ledger: &mut Ledger, batch: BatchId, index: u32) -> Tree {
    ledger.register(TreeRoot { spout: ComponentId(0), kind: 0, index }, batch, index.into())
}

fn finished(ledger: &mut Ledger) -> Vec<u32> {
    ledger.finished.drain(..).map(|outcome| outcome.root.index).collect()
}

#[test]
fn a_record_settles_when_it_has_left_the_bolts_and_finishes_with_its_last_tuple() {
    let mut ledger = Ledger::default();
    let tree = register(&mut ledger, BatchId::NONE, 1);
    ledger.hold(tree, Copies { running: 1, resting: 1 });
    ledger.release(tree);
    assert!(ledger.settled.is_empty());
    ledger.release(tree);
    assert_eq!((finished(&mut ledger), &ledger.settled), (vec![], &vec![1]));
    ledger.release_resting(tree);
    assert_eq!((finished(&mut ledger), ledger.len()), (vec![1], 0));
}

#[test]
fn a_tuple_with_several_anchors_keeps_each_open() {
    let mut ledger = Ledger::default();
    let [a, b] = [1, 2].map(|index| register(&mut ledger, BatchId::NONE, index));
    let joined = ledger.join(vec![a, b, a, Tree::UNTRACKED], BOLT, false);
    ledger.hold(joined, Copies::RESTING);
    for tree in [a, b, joined] {
        ledger.release(tree);
    }
    assert_eq!((finished(&mut ledger), &ledger.settled), (vec![], &vec![1, 2]));
    ledger.release_resting(joined);
    assert_eq!((finished(&mut ledger), ledger.len()), (vec![1, 2], 0));
}

#[test]
fn a_join_has_the_origin_of_its_first_anchor_and_a_new_tree_has_none() {
    let mut ledger = Ledger::default();
    let [a, b] = [1, 2].map(|index| register(&mut ledger, BatchId::NONE, index));
    ledger.set_origin(a, Some([1].into()));
    ledger.set_origin(b, Some([2].into()));
    let joined = ledger.join(vec![b, a], BOLT, false);
    assert_eq!(ledger.origin(joined), Some(&[2].into()));
    for tree in [a, b, joined] {
        ledger.release(tree);
    }
    let reused = register(&mut ledger, BatchId::NONE, 3);
    assert_eq!(ledger.origin(reused), None);
}

#[test]
fn a_late_ack_of_a_void_attempt_finishes_and_settles_nothing() {
    let mut ledger = Ledger::default();
    let first = register(&mut ledger, BatchId::NONE, 1);
    ledger.void(first);
    let replay = register(&mut ledger, BatchId::NONE, 1);
    ledger.release(first);
    assert_eq!((finished(&mut ledger), ledger.settled.len()), (vec![], 0));
    ledger.release(replay);
    assert_eq!(finished(&mut ledger), [1]);
}

#[test]
fn in_a_batch_a_finished_record_is_still_found_from_the_tuple_that_it_shares() {
    let (mut ledger, batch) = (Ledger::default(), Tallies::default().open(Tally::default()));
    let [a, b] = [1, 2].map(|index| register(&mut ledger, batch, index));
    let joined = ledger.join(vec![a, b], BOLT, false);
    ledger.release(joined);
    ledger.release(a);
    assert_eq!(finished(&mut ledger), [1]);
    ledger.void(b);
    ledger.release(b);
    assert_eq!(ledger.broken_joins(), [joined]);
    assert_eq!(ledger.ancestry(&[joined]).0[0].0, a);
    ledger.unpin(batch);
    assert_eq!((ledger.len(), ledger.has_voids()), (0, false));
}

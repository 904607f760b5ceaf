//! Groupings, back-pressure, `rate_limit` and `carry`.

use std::collections::BTreeSet;

use super::*;
use crate::ms;
use crate::scenario::Chances;

/// The records that each task of a three-task bolt was sent.
fn shares(grouping: Grouping) -> Vec<BTreeSet<u64>> {
    let bolts = vec![Node { fan_out: 4, ..first(Role::Plain) }, node(Role::Plain, 1, grouping, 3)];
    let shares = run(&at_least_once(300, bolts)).history.shares;
    shares.into_iter().filter(|((bolt, _), _)| *bolt == 2).map(|(_, records)| records).collect()
}

fn tasks_of(shares: &[BTreeSet<u64>], record: u64) -> usize {
    shares.iter().filter(|share| share.contains(&record)).count()
}

#[test]
fn each_grouping_shares_as_it_says() {
    assert_eq!(shares(Grouping::Shuffle).len(), 3);
    assert_eq!(shares(Grouping::Global).len(), 1);
    let [all, fields, direct, partial] =
        [Grouping::All, by_record(), Grouping::Direct, Grouping::PartialKey(vec![RECORD_FIELD])]
            .map(shares);
    assert_eq!((fields.len(), direct.len(), partial.len()), (3, 3, 3));
    for record in 0..300 {
        assert_eq!([&all, &fields, &direct].map(|shares| tasks_of(shares, record)), [3, 1, 1]);
    }
    assert_eq!((0..300).map(|record| tasks_of(&partial, record)).max(), Some(2));
}

#[test]
fn without_faults_nothing_is_repeated() {
    for (style, guarantee) in STYLES.into_iter().flat_map(|it| Guarantee::BOTH.map(|g| (it, g))) {
        let bolts = vec![first(style), node(style, 1, by_record(), 3)];
        let scenario = Scenario::calm(guarantee, 2000, bolts);
        let world = run(&scenario);
        let spout = world.totals(SPOUT);
        assert_eq!((spout.read, spout.acked, spout.failed), (2000, 2000, 0), "{scenario}");
        assert_eq!((world.calls(1), world.calls(2), world.writes.repeats()), (2000, 2000, 0));
    }
}

#[test]
fn a_slow_bolt_gets_back_pressure_and_no_replay() {
    let slow = Node { per_tuple: ms(500), ..Node::new(Role::Plain, 1) };
    let scenario = at_least_once(300, vec![Node { fan_out: 3, ..first(Role::Plain) }, slow]);
    let world = run(&scenario);
    assert_eq!(world.totals(SPOUT).failed, 0);
    assert_eq!(world.totals(1).restarts + world.totals(2).restarts, 0);
}

#[test]
fn a_flood_of_emits_waits_in_its_bolt_and_not_in_the_host() {
    for guarantee in Guarantee::BOTH {
        let drain = Node { fan_out: 0, ..Node::new(Role::Plain, 1) };
        let calm = Scenario::calm(guarantee, 50, vec![first(Role::Plain), drain]);
        assert!(run(&Scenario { flood: Some(20), ..calm }).calls(2) > 25_000);
    }
}

#[test]
fn a_rate_limit_is_shared_nearly_used_up_and_kept_when_tuples_wait_in_a_pipe() {
    for style in [Role::Plain, Role::Classic, Role::Batching] {
        let limited =
            Node { rate_limit: Some(100), per_tuple: ms(2), ..node(style, SPOUT, by_record(), 3) };
        let calm = at_least_once(2000, vec![limited]);
        let last = *run(&calm).hosts[0].tasks.calls[&1].last().unwrap();
        assert!((ms(19_000)..ms(22_500)).contains(&last), "{style:?}: {last:?}");
        let faults = [(Fault::Stall, 20), (Fault::Crash, 5)];
        let faults = faults.map(|(fault, times)| spread(fault, times, ms(10_000))).concat();
        run(&Scenario { arrival: ms(10_000), faults, ..calm });
    }
}

#[test]
fn every_tuple_downstream_has_its_origin_also_in_a_replay_and_none_without_carry() {
    let bolts =
        vec![Node { fan_out: 2, ..first(Role::Plain) }, node(Role::Keeping, 1, by_record(), 2)];
    let chances = Chances { fail: 0.1, ..Chances::default() };
    let scenario = Scenario { attempts: None, chances, ..at_least_once(500, bolts) };
    assert_eq!(run(&scenario).history.origins, 0);
    let history = run(&Scenario { carry: true, ..scenario }).history;
    assert!(history.deliveries.len() > 1500 && history.origins == history.deliveries.len());
}

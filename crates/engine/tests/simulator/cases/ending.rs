//! The end of a run, and of a host's lead.

use super::*;
use crate::ms;
use crate::scenario::Input;

#[test]
fn bolts_get_a_final_tick_and_close_upstream_first() {
    let chain = (0..3).map(|from| node(Role::Keeping, from, Grouping::Global, 1));
    let closes = run(&at_least_once(3, chain.collect())).history.closes;
    assert!(matches!(closes[..], [(1, 1..), (2, 1..), (3, 1..)]), "{closes:?}");
}

#[test]
fn a_signal_finishes_what_is_in_flight_so_nothing_is_repeated() {
    let bolts = vec![first(Role::Keeping), node(Role::Batching, 1, Grouping::Shuffle, 2)];
    let faults = spread(Fault::Signal, 4, ms(10_000));
    let scenario = Scenario { arrival: ms(10_000), faults, ..at_least_once(2000, bolts) };
    let world = run(&scenario);
    assert!(world.totals(SPOUT).read < 2000);
    assert_eq!(world.writes.repeats(), 0);
}

#[test]
fn a_tick_handler_slower_than_its_period_still_lets_the_run_end() {
    for guarantee in Guarantee::BOTH {
        let slow = Node { per_tick: ms(300), ..first(Role::Keeping) };
        let scenario = Scenario { arrival: ms(2000), ..Scenario::calm(guarantee, 50, vec![slow]) };
        assert_eq!(run(&scenario).totals(SPOUT).acked, 50);
    }
}

#[test]
fn the_bolts_of_a_standby_get_no_tick() {
    for guarantee in Guarantee::BOTH {
        let calm = Scenario::calm(guarantee, 50, vec![node(Role::Keeping, SPOUT, by_key(), 1)]);
        let scenario = Scenario { hosts: 2, input: Input::Live, arrival: ms(2000), ..calm };
        let mut closes = run(&scenario).history.closes;
        closes.sort_unstable();
        assert!(matches!(closes[..], [(1, 0), (1, 1..)]), "{guarantee:?}: {closes:?}");
    }
}

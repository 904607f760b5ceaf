//! `ordered: key`, `Retry`, `rate_limit` and `carry`.

use polybolt_core::plan::Grouping;

use crate::behaviour::run;
use crate::oracle::Violation;
use crate::scenario::{Bolt, Faults, Scenario, Style};
use crate::steering::{ms, spout_in};
use crate::world::World;

fn four_tasks() -> Bolt {
    Bolt::new(Style::Plain, None, Grouping::Shuffle, 4)
}

#[test]
fn only_with_ordered_does_each_key_end_at_its_last_change() {
    let splitting = Bolt { fan_out: 3, ..four_tasks() };
    let bolts = vec![
        splitting,
        Bolt { per_tuple: ms(1), ..Bolt::new(Style::Plain, Some(0), Grouping::Shuffle, 4) },
    ];
    let faults = Faults { fail: 0.05, rebalances: 5, host_kills: 1, ..Faults::default() };
    let scenario =
        Scenario { keys: Some(100), attempts: None, faults, ..Scenario::fault_free(2000, bolts) };
    assert!(matches!(World::new(&scenario).run(&mut ()).0, Err(Violation::StaleRow { .. })));
    run(&Scenario { ordered: true, ..scenario });
}

#[test]
fn a_key_that_is_stuck_holds_up_no_other_and_is_freed_by_its_dead_letter() {
    let picky = Bolt { poison: [0].into(), ..four_tasks() };
    let scenario = Scenario {
        keys: Some(10),
        ordered: true,
        attempts: Some(10),
        snapshot_times: vec![ms(3000)],
        ..Scenario::fault_free(1000, vec![picky])
    };
    let report = run(&scenario);
    let behind = (1..1000).filter(|&record| scenario.key_of(record) == Some(0)).count();
    let spout = spout_in(&report.observer.snapshots[0]);
    assert_eq!((spout.behind_key, spout.pending), (behind, behind + 1));
    assert_eq!((report.oracle.dead.len(), report.totals["records"].acked), (1, 999));
}

#[test]
fn an_outage_under_ordered_pauses_the_spout_and_ends() {
    let down = Bolt { outage: ms(0)..ms(30_000), ..four_tasks() };
    let scenario = Scenario {
        keys: Some(3),
        ordered: true,
        attempts: Some(1),
        breaker: 10,
        ..Scenario::fault_free(500, vec![down])
    };
    assert!(run(&scenario).oracle.dead.len() <= 10);
}

#[test]
fn a_signal_lets_the_lines_run_out_so_that_nothing_is_repeated() {
    let faults = Faults { signals: 2, ..Faults::default() };
    let bolts = vec![Bolt { per_tuple: ms(5), ..four_tasks() }];
    let report = run(&Scenario {
        keys: Some(3),
        ordered: true,
        max_pending: 100,
        faults,
        ..Scenario::fault_free(2000, bolts)
    });
    assert!(report.totals["records"].read < 2000);
    assert_eq!(report.oracle.repeats(), 0);
}

#[test]
fn a_retry_is_never_early_costs_no_attempt_and_trips_no_breaker() {
    for style in [Style::Plain, Style::Batching] {
        let faults = Faults { later: 0.5, ..Faults::default() };
        let bolts = vec![Bolt::new(style, None, Grouping::Shuffle, 2)];
        let report = run(&Scenario {
            attempts: Some(1),
            breaker: 2,
            faults,
            ..Scenario::fault_free(500, bolts)
        });
        assert!(report.observer.postponed.len() > 200);
        for &(at, record, wait) in &report.observer.postponed {
            let mut tries =
                report.observer.deliveries.iter().filter(|(_, _, other)| *other == record);
            assert!(!tries.any(|&(sent, ..)| at < sent && sent < at + wait), "record {record}");
        }
        assert_eq!((report.oracle.dead.len(), report.oracle.highest_attempt), (0, 1));
        assert!(
            !report.log.iter().any(|line| line.contains("paused") || line.contains("suspects"))
        );
    }
}

#[test]
fn of_a_records_several_retries_the_latest_stands() {
    let bolts = vec![
        Bolt { fan_out: 3, ..four_tasks() },
        Bolt::new(Style::Plain, Some(0), Grouping::Global, 1),
    ];
    let faults = Faults { later: 0.3, ..Faults::default() };
    let report = run(&Scenario { faults, ..Scenario::fault_free(200, bolts) });
    for &(at, record, wait) in &report.observer.postponed {
        let mut tries = report
            .observer
            .deliveries
            .iter()
            .filter(|&&(_, bolt, other)| (bolt, other) == (0, record));
        assert!(!tries.any(|&(sent, ..)| at < sent && sent < at + wait), "record {record}");
    }
}

#[test]
fn a_rate_limit_is_shared_nearly_used_up_and_kept_when_tuples_wait_in_a_pipe() {
    for style in [Style::Plain, Style::Classic, Style::Batching] {
        let limited = Bolt {
            rate_limit: Some(100),
            per_tuple: ms(2),
            ..Bolt::new(style, None, Grouping::Fields(vec![0]), 3)
        };
        let calls = &run(&Scenario::fault_free(2000, vec![limited.clone()])).observer.calls[&0];
        assert!(
            (ms(19_000)..ms(22_500)).contains(calls.last().unwrap()),
            "{style:?}: {:?}",
            calls.last()
        );
        let faults = Faults { stalls: 20, crashes: 5, ..Faults::default() };
        run(&Scenario { arrival: ms(10_000), faults, ..Scenario::fault_free(2000, vec![limited]) });
    }
}

#[test]
fn every_tuple_downstream_has_its_origin_also_in_a_replay_and_none_without_carry() {
    let bolts = vec![
        Bolt { fan_out: 2, ..four_tasks() },
        Bolt::new(Style::Keeping, Some(0), Grouping::Fields(vec![0]), 2),
    ];
    let scenario = Scenario {
        attempts: None,
        faults: Faults { fail: 0.1, ..Faults::default() },
        ..Scenario::fault_free(500, bolts)
    };
    assert_eq!(run(&scenario).observer.origins, 0);
    let observer = run(&Scenario { carry: true, ..scenario }).observer;
    assert!(observer.deliveries.len() > 1500 && observer.origins == observer.deliveries.len());
}

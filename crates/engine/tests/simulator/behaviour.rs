//! Particular promises of the engine, each in a scenario of its own.

use std::collections::BTreeSet;
use std::time::Duration;

use polybolt_core::plan::Grouping;

use crate::oracle::Violation;
use crate::scenario::{Bolt, Faults, Scenario, Style};
use crate::world::{Report, World};

pub fn run(scenario: &Scenario) -> Report {
    let (result, report) = World::new(scenario).run(&mut ());
    assert_eq!(result, Ok(()), "{}", report.log.join("\n"));
    report
}

fn bolt(style: Style) -> Bolt {
    Bolt::new(style, None, Grouping::Shuffle, 2)
}

/// The records that each task of a three-task bolt handled.
fn shares(grouping: Grouping) -> Vec<BTreeSet<u64>> {
    let upstream = Bolt { fan_out: 4, ..bolt(Style::Plain) };
    let report = run(&Scenario::fault_free(
        300,
        vec![upstream, Bolt::new(Style::Plain, Some(0), grouping, 3)],
    ));
    let tasks = report
        .oracle
        .handled
        .into_iter()
        .filter(|((name, _), records)| name == "bolt1" && !records.is_empty());
    tasks.map(|(_, records)| records).collect()
}

fn tasks_of(shares: &[BTreeSet<u64>], record: u64) -> usize {
    shares.iter().filter(|share| share.contains(&record)).count()
}

#[test]
fn each_grouping_shares_as_it_says() {
    assert_eq!(shares(Grouping::Shuffle).len(), 3);
    assert_eq!(shares(Grouping::Global).len(), 1);
    let all = shares(Grouping::All);
    let fields = shares(Grouping::Fields(vec![0]));
    let partial = shares(Grouping::PartialKey(vec![0]));
    assert_eq!((fields.len(), partial.len()), (3, 3));
    assert!((0..300).all(|record| tasks_of(&all, record) == 3 && tasks_of(&fields, record) == 1));
    assert_eq!((0..300).map(|record| tasks_of(&partial, record)).max(), Some(2));
}

#[test]
fn without_faults_nothing_is_repeated() {
    for style in [Style::Plain, Style::Classic, Style::Batching, Style::Keeping] {
        let report = run(&Scenario::fault_free(
            2000,
            vec![bolt(style), Bolt::new(style, Some(0), Grouping::Fields(vec![0]), 3)],
        ));
        let spout = &report.totals["records"];
        assert_eq!(
            (spout.read, spout.acked, spout.failed, report.oracle.repeats()),
            (2000, 2000, 0, 0),
            "{style:?}"
        );
    }
}

#[test]
fn a_slow_bolt_gets_back_pressure_and_no_replay() {
    let slow = Bolt {
        per_tuple: Duration::from_millis(500),
        ..Bolt::new(Style::Plain, Some(0), Grouping::Shuffle, 1)
    };
    let report =
        run(&Scenario::fault_free(300, vec![Bolt { fan_out: 3, ..bolt(Style::Plain) }, slow]));
    assert_eq!(report.totals["records"].failed, 0);
    assert_eq!(report.totals["bolt0"].restarts + report.totals["bolt1"].restarts, 0);
}

#[test]
fn only_the_record_that_kills_its_bolt_is_charged() {
    for style in [Style::Plain, Style::Classic, Style::Batching, Style::Keeping] {
        let report =
            run(&Scenario::fault_free(5000, vec![Bolt { killers: [3210].into(), ..bolt(style) }]));
        assert_eq!(report.oracle.dead, [(3210, 3)].into(), "{style:?}");
        assert_eq!(report.oracle.highest_attempt, 1, "{style:?}");
    }
}

#[test]
fn a_failed_batch_is_split_before_any_record_is_charged() {
    let batching = Bolt { poison: [77].into(), ..bolt(Style::Batching) };
    let report = run(&Scenario { attempts: Some(1), ..Scenario::fault_free(200, vec![batching]) });
    assert_eq!(report.oracle.dead, [(77, 1)].into());
}

#[test]
fn an_exit_after_a_failure_has_no_suspects() {
    let report = run(&Scenario::fault_free(
        1000,
        vec![Bolt { poison: [500].into(), ..bolt(Style::Classic) }],
    ));
    assert_eq!((report.totals["records"].failed, report.totals["bolt0"].restarts), (3, 3));
    assert_eq!(report.oracle.repeats(), 0);
}

#[test]
fn an_outage_pauses_the_spout_instead_of_draining_it() {
    for (style, attempts) in
        [(Style::Plain, 1), (Style::Plain, 3), (Style::Batching, 3), (Style::Classic, 3)]
    {
        let down = Bolt { outage: Duration::ZERO..Duration::from_secs(60), ..bolt(style) };
        let report =
            run(&Scenario { attempts: Some(attempts), ..Scenario::fault_free(3000, vec![down]) });
        assert!(
            report.oracle.dead.len() <= 100,
            "{style:?}: {} are dead",
            report.oracle.dead.len()
        );
        assert!(report.log.iter().any(|line| line.contains("paused")));
    }
}

#[test]
fn probes_get_past_a_long_run_of_bad_records() {
    let picky = Bolt { poison: (0..130).collect(), ..bolt(Style::Plain) };
    let scenario = Scenario {
        attempts: Some(1),
        max_pending: 5,
        partitions: 1,
        ..Scenario::fault_free(1000, vec![picky])
    };
    assert_eq!(
        run(&scenario).oracle.dead.into_keys().collect::<Vec<_>>(),
        (0..130).collect::<Vec<_>>()
    );
}

#[test]
fn a_record_with_nowhere_to_die_fails_the_run_and_is_named() {
    let poisoned = Bolt { poison: [0].into(), ..bolt(Style::Plain) };
    let scenario =
        Scenario { dead_letters: false, partitions: 1, ..Scenario::fault_free(50, vec![poisoned]) };
    let Err(Violation::RunFailed(why)) = World::new(&scenario).run(&mut ()).0 else {
        panic!("the run did not fail")
    };
    assert!(why.contains("t partition 0 offset 0 failed at bolt0 on attempt 3"), "{why}");
}

#[test]
fn a_record_that_is_retried_for_ever_is_reported_as_a_stall() {
    let poisoned = Bolt { poison: [0].into(), ..bolt(Style::Plain) };
    let report = run(&Scenario {
        attempts: None,
        partitions: 1,
        ..Scenario::fault_free(50, vec![poisoned])
    });
    assert!(
        report
            .log
            .iter()
            .any(|line| line.contains("t partition 0 offset 0 has been unfinished for"))
    );
}

#[test]
fn bolts_get_a_final_tick_and_close_upstream_first() {
    let chain = (0..3)
        .map(|index: usize| Bolt::new(Style::Keeping, index.checked_sub(1), Grouping::Global, 1));
    let report = run(&Scenario::fault_free(3, chain.collect()));
    assert_eq!(
        report.closes.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        ["bolt0", "bolt1", "bolt2"]
    );
    assert!(report.closes.iter().all(|(_, ticks)| *ticks >= 1));
}

#[test]
fn a_signal_finishes_what_is_in_flight_so_nothing_is_repeated() {
    let bolts =
        vec![bolt(Style::Keeping), Bolt::new(Style::Batching, Some(0), Grouping::Shuffle, 2)];
    let faults = Faults { signals: 4, ..Faults::default() };
    let report = run(&Scenario {
        arrival: Duration::from_secs(10),
        faults,
        ..Scenario::fault_free(2000, bolts)
    });
    assert!(report.totals["records"].read < 2000);
    assert_eq!(report.oracle.repeats(), 0);
}

#[test]
fn a_tick_handler_slower_than_its_period_still_lets_the_run_end() {
    let slow = Bolt { per_tick: Duration::from_millis(300), ..bolt(Style::Keeping) };
    let scenario =
        Scenario { arrival: Duration::from_secs(2), ..Scenario::fault_free(50, vec![slow]) };
    assert_eq!(run(&scenario).totals["records"].acked, 50);
}

#[test]
fn a_bad_record_that_spans_two_batches_takes_no_other_with_it() {
    let splitting = Bolt { fan_out: 3, ..Bolt::new(Style::Plain, None, Grouping::Shuffle, 1) };
    let poison: BTreeSet<_> = (0..400).step_by(23).collect();
    let batching = Bolt {
        poison: poison.clone(),
        ..Bolt::new(Style::Batching, Some(0), Grouping::Shuffle, 1)
    };
    let scenario =
        Scenario { attempts: Some(1), ..Scenario::fault_free(400, vec![splitting, batching]) };
    assert_eq!(run(&scenario).oracle.dead.into_keys().collect::<BTreeSet<_>>(), poison);
}

#[test]
fn scattered_bad_records_whose_retries_bunch_up_are_no_outage() {
    let poison: BTreeSet<_> = (0..3000).step_by(10).collect();
    let picky = Bolt { poison: poison.clone(), ..bolt(Style::Plain) };
    let report = run(&Scenario { breaker: 10, ..Scenario::fault_free(3000, vec![picky]) });
    assert_eq!(report.oracle.dead.into_keys().collect::<BTreeSet<_>>(), poison);
    assert!(!report.log.iter().any(|line| line.contains("paused")));
}

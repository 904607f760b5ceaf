//! Pausing, tapping, scaling, restarting and measuring.

use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::Grouping;
use polybolt_core::{
    BoltSnapshot, ComponentId, ControlCommand, Detail, RecordStatus, Reply, Snapshot,
    SpoutSnapshot, StreamId, TaskId,
};

use crate::behaviour::run;
use crate::scenario::{Bolt, FAULT_PERIOD, Scenario, Style};
use crate::world::Report;

const SPOUT: ComponentId = ComponentId(0);
const FIRST: ComponentId = ComponentId(1);
const SECOND: ComponentId = ComponentId(2);
const STYLES: [Style; 4] = [Style::Plain, Style::Classic, Style::Batching, Style::Keeping];

fn keyed() -> Grouping {
    Grouping::Fields(vec![0])
}

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

impl Scenario {
    /// A random scenario with control commands. It may also use `auto`, `ordered`, `carry` and
    /// `rate_limit`.
    pub fn steered(seed: u64) -> Self {
        let mut scenario = Self::random(seed);
        let rng = &mut Rng::with_seed(seed ^ 0x5eed);
        let busy = scenario.arrival.max(ms(1000));
        for (index, bolt) in scenario.bolts.iter_mut().enumerate() {
            // The oracle expects a copy for each task of an `all` input, so such a bolt is not
            // scaled.
            let fixed = bolt.inputs.iter().any(|(_, grouping)| *grouping == Grouping::All);
            bolt.auto = !fixed && rng.usize(0..4) == 0;
            bolt.rate_limit = (rng.usize(0..4) == 0).then(|| rng.usize(30..2000));
            for _ in 0..rng.usize(0..5) {
                let id = ComponentId(index + 1);
                let command = if fixed || rng.bool() {
                    ControlCommand::Restart(id)
                } else {
                    ControlCommand::Scale(id, rng.u32(1..6))
                };
                scenario.commands.push((busy.mul_f64(rng.f64()), command));
            }
        }
        let at = busy.mul_f64(rng.f64());
        scenario.commands.extend([
            (at, ControlCommand::Pause(None)),
            (at + ms(rng.u64(1..3000)), ControlCommand::Resume(None)),
        ]);
        scenario.broken_replacements = if rng.bool() { at..at + FAULT_PERIOD / 4 } else { at..at };
        scenario.keys = rng.bool().then(|| rng.u64(1..50));
        scenario.ordered = scenario.keys.is_some();
        scenario.carry = rng.bool();
        scenario.faults.later = if rng.bool() { rng.f64() / 10.0 } else { 0.0 };
        scenario.snapshot_times = vec![at, busy];
        scenario
    }
}

fn slow(
    style: Style,
    input: Option<usize>,
    grouping: Grouping,
    tasks: usize,
    each: Duration,
) -> Bolt {
    Bolt { per_tuple: each, ..Bolt::new(style, input, grouping, tasks) }
}

/// Four thousand records, of which a busy bolt does a thousand a second for each task.
fn under_load(style: Style, grouping: Grouping, commands: &[(u64, ControlCommand)]) -> Scenario {
    let bolts =
        vec![slow(style, None, grouping, 2, ms(1)), Bolt::new(Style::Plain, Some(0), keyed(), 2)];
    let commands = commands.iter().map(|&(at, command)| (ms(at), command)).collect();
    Scenario { commands, ..Scenario::fault_free(4000, bolts) }
}

fn answers(report: &Report) -> Vec<Result<&str, &str>> {
    let words = report.observer.replies.iter().filter_map(|(_, reply)| match reply {
        Reply::Done(words) => Some(Ok(words.as_str())),
        Reply::Refused(words) => Some(Err(words.as_str())),
        Reply::Tuples(_) => None,
    });
    words.collect()
}

fn bolt_in(snapshot: &Snapshot, id: ComponentId) -> &BoltSnapshot {
    let Detail::Bolt(bolt) = &snapshot.components[id.0].detail else { panic!("not a bolt") };
    bolt
}

pub fn spout_in(snapshot: &Snapshot) -> &SpoutSnapshot {
    let Detail::Spout(spout) = &snapshot.components[SPOUT.0].detail else { panic!("not a spout") };
    spout
}

fn tasks_in(snapshot: &Snapshot, id: ComponentId) -> Vec<u32> {
    snapshot.components[id.0].tasks.iter().map(|task| task.task.0).collect()
}

#[test]
fn scaling_and_restarting_under_load_lose_and_repeat_nothing() {
    let commands = [
        (100, ControlCommand::Scale(FIRST, 5)),
        (100, ControlCommand::Restart(SECOND)),
        (300, ControlCommand::Scale(FIRST, 1)),
        (400, ControlCommand::Restart(FIRST)),
        (500, ControlCommand::Scale(SECOND, 3)),
        (600, ControlCommand::Scale(FIRST, 3)),
    ];
    for (style, grouping) in
        STYLES.into_iter().flat_map(|style| [Grouping::Shuffle, keyed()].map(|how| (style, how)))
    {
        let report =
            run(&Scenario { arrival: ms(5000), ..under_load(style, grouping.clone(), &commands) });
        assert_eq!(
            answers(&report).iter().flatten().count(),
            6,
            "{style:?} {grouping:?}: {:?}",
            answers(&report)
        );
        assert_eq!(
            (report.totals["records"].failed, report.oracle.repeats()),
            (0, 0),
            "{style:?} {grouping:?}"
        );
        assert_eq!((report.totals["bolt0"].restarts, report.totals["bolt1"].restarts), (1, 2));
    }
}

#[test]
fn added_tasks_get_new_ids_and_all_others_keep_theirs() {
    let commands = [
        (100, ControlCommand::Scale(FIRST, 4)),
        (400, ControlCommand::Scale(FIRST, 1)),
        (600, ControlCommand::Scale(FIRST, 3)),
    ];
    let report = run(&Scenario {
        snapshot_times: vec![ms(350), ms(900)],
        ..under_load(Style::Plain, Grouping::Shuffle, &commands)
    });
    let [wide, again] = &report.observer.snapshots[..] else { panic!("two looks") };
    assert_eq!((tasks_in(wide, FIRST), tasks_in(wide, SECOND)), (vec![1, 2, 8, 9], vec![3, 4]));
    assert_eq!(tasks_in(again, FIRST), [1, 2, 8]);
    assert!(!report.oracle.handled[&("bolt0".to_owned(), 9)].is_empty());
}

#[test]
fn the_old_processes_stay_if_the_new_ones_never_get_ready() {
    let commands = [(100, ControlCommand::Restart(FIRST)), (100, ControlCommand::Scale(FIRST, 4))];
    let report = run(&Scenario {
        broken_replacements: ms(0)..FAULT_PERIOD,
        ..under_load(Style::Plain, keyed(), &commands)
    });
    let [Err(restart), Err(scale)] = answers(&report)[..] else { panic!("{:?}", answers(&report)) };
    assert!(
        restart.contains("keeps its old processes: the new process of task 1 exited with status 1"),
        "{restart}"
    );
    assert!(scale.contains("keeps its 2 tasks"), "{scale}");
    assert_eq!((report.totals["bolt0"].restarts, report.totals["records"].failed), (0, 0));
}

#[test]
fn broadcasts_that_wait_do_not_outlive_their_tasks() {
    let commands = [(100, ControlCommand::Scale(FIRST, 4)), (600, ControlCommand::Scale(FIRST, 1))];
    let report = run(&under_load(Style::Plain, Grouping::All, &commands));
    assert_eq!((report.totals["records"].acked, report.totals["records"].failed), (4000, 0));
    assert_eq!(report.oracle.handled[&("bolt0".to_owned(), 1)].len(), 4000);
}

#[test]
fn what_cannot_be_done_is_refused_with_a_reason() {
    let commands = [
        ControlCommand::Scale(FIRST, 0),
        ControlCommand::Scale(FIRST, 5000),
        ControlCommand::Restart(SPOUT),
        ControlCommand::Pause(Some(FIRST)),
    ];
    let report =
        run(&under_load(Style::Plain, Grouping::Shuffle, &commands.map(|command| (0, command))));
    let reasons = [
        "bolt0 cannot have 0 tasks: it needs at least one; `pause` stops the work",
        "bolt0 cannot have 5000 tasks: a topology may have 4096 in all",
        "records is not a bolt",
        "bolt0 is not a spout",
    ];
    assert_eq!(answers(&report), reasons.map(Err));
}

#[test]
fn a_paused_spout_finishes_what_it_has_sent_and_sends_nothing_more() {
    let commands =
        [(500, ControlCommand::Pause(None)), (60_000, ControlCommand::Resume(Some(SPOUT)))];
    let report = run(&Scenario {
        snapshot_times: vec![ms(30_000)],
        ..under_load(Style::Plain, Grouping::Shuffle, &commands)
    });
    assert!(!report.observer.deliveries.iter().any(|(at, ..)| (ms(1000)..ms(60_000)).contains(at)));
    let snapshot = &report.observer.snapshots[0];
    assert!(spout_in(snapshot).paused && spout_in(snapshot).pending == 0);
    assert!((1..4000).contains(&snapshot.components[SPOUT.0].totals.acked));
}

#[test]
fn a_tap_shows_a_bounded_sample_and_then_closes() {
    let tap = ControlCommand::Tap {
        component: FIRST,
        stream: StreamId(0),
        count: Some(25),
        per_second: 20,
    };
    let report = run(&under_load(Style::Plain, Grouping::Shuffle, &[(200, tap)]));
    let shown_by = |time| {
        let samples = report.observer.replies.iter().filter(|(at, _)| *at <= time);
        samples
            .map(|(_, reply)| if let Reply::Tuples(slice) = reply { slice.range.len() } else { 0 })
            .sum::<usize>()
    };
    assert!((20..=22).contains(&shown_by(ms(300))));
    assert_eq!((shown_by(Duration::MAX), answers(&report)), (25, vec![Ok("the tap is closed")]));
}

#[test]
fn auto_grows_to_its_bound_and_shrinks_when_the_work_is_gone() {
    let bolt = Bolt { auto: true, ..slow(Style::Plain, None, Grouping::Shuffle, 1, ms(10)) };
    let commands =
        vec![(ms(25_000), ControlCommand::Pause(None)), (ms(60_000), ControlCommand::Resume(None))];
    let report = run(&Scenario {
        commands,
        snapshot_times: vec![ms(24_000), ms(59_000)],
        ..Scenario::fault_free(16_000, vec![bolt])
    });
    let tasks: Vec<_> =
        report.observer.snapshots.iter().map(|snapshot| tasks_in(snapshot, FIRST).len()).collect();
    assert_eq!(tasks, [6, 1], "{}", report.log.join("\n"));
    assert_eq!((report.totals["records"].failed, report.oracle.repeats()), (0, 0));
}

#[test]
fn a_classic_bolts_handler_time_is_estimated_even_when_it_is_held_back() {
    let bolts = vec![
        slow(Style::Classic, None, Grouping::Shuffle, 1, ms(60)),
        slow(Style::Classic, Some(0), Grouping::Shuffle, 1, ms(200)),
    ];
    let report =
        run(&Scenario { snapshot_times: vec![ms(30_000)], ..Scenario::fault_free(300, bolts) });
    let snapshot = &report.observer.snapshots[0];
    for (id, planted) in [(FIRST, 0.06), (SECOND, 0.2)] {
        let mean = bolt_in(snapshot, id).handler_time.mean().unwrap();
        assert!((mean / planted - 1.0).abs() < 0.1, "{mean} for {planted}");
    }
    let first = &snapshot.components[FIRST.0];
    let second = &snapshot.components[SECOND.0];
    assert!(first.blocked > ms(20_000) && first.blocked == second.full && second.blocked.is_zero());
    assert!(bolt_in(snapshot, SECOND).busy > bolt_in(snapshot, SECOND).capacity.mul_f64(0.95));
    assert_eq!(second.inputs, [first.totals.emitted]);
}

#[test]
fn the_oldest_record_is_found_in_the_task_that_keeps_it() {
    let keeping =
        Bolt { per_tick: ms(1500), ..Bolt::new(Style::Keeping, Some(0), Grouping::Global, 1) };
    let bolts = vec![Bolt::new(Style::Batching, None, Grouping::Shuffle, 1), keeping];
    let report = run(&Scenario {
        partitions: 1,
        snapshot_times: vec![ms(1500)],
        ..Scenario::fault_free(20, bolts)
    });
    let spout = spout_in(&report.observer.snapshots[0]);
    let oldest = spout.oldest.as_ref().unwrap();
    assert_eq!(oldest.status, RecordStatus::Held(SECOND, TaskId(2)));
    assert_eq!(oldest.place.as_ref().map(|(_, offset)| *offset), spout.partitions[0].finished_to);
}

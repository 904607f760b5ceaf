//! Pausing, tapping, scaling and restarting.

use polybolt_core::ControlCommand::{self, Pause, Restart, Resume, Scale, Tap};
use polybolt_core::{ComponentId, Reply, StreamId};

use super::*;
use crate::ms;

const FIRST: ComponentId = ComponentId(1);
const SECOND: ComponentId = ComponentId(2);

/// Commands and snapshots, at these milliseconds.
fn schedule(commands: &[(u64, ControlCommand)], snapshots: &[u64]) -> Vec<(Duration, Fault)> {
    let commands = commands.iter().map(|&(at, command)| (ms(at), Fault::Command(command)));
    commands.chain(snapshots.iter().map(|&at| (ms(at), Fault::Snapshot))).collect()
}

/// Four thousand records, of which a busy bolt does a thousand a second for each task.
fn under_load(style: Role, grouping: Grouping, faults: Vec<(Duration, Fault)>) -> Scenario {
    let busy = Node { per_tuple: ms(1), ..node(style, SPOUT, grouping, 2) };
    Scenario { faults, ..at_least_once(4000, vec![busy, node(Role::Plain, 1, by_record(), 2)]) }
}

fn answers<'a>(world: &'a World) -> Vec<Result<&'a str, &'a str>> {
    let words = world.history.replies.iter().filter_map(|(_, reply)| match reply {
        Reply::Done(words) => Some(Ok(words.as_str())),
        Reply::Refused(words) => Some(Err(words.as_str())),
        Reply::Tuples(_) => None,
    });
    words.collect()
}

fn tasks_in(snapshot: &Snapshot, id: ComponentId) -> Vec<u32> {
    snapshot.components[id.0].tasks.iter().map(|task| task.task.0).collect()
}

#[test]
fn scaling_and_restarting_under_load_lose_and_repeat_nothing() {
    let commands = [
        (100, Scale(FIRST, 5)),
        (100, Restart(SECOND)),
        (300, Scale(FIRST, 1)),
        (400, Restart(FIRST)),
        (500, Scale(SECOND, 3)),
        (600, Scale(FIRST, 3)),
    ];
    for (style, grouping) in
        STYLES.into_iter().flat_map(|style| [Grouping::Shuffle, by_record()].map(|it| (style, it)))
    {
        let busy = under_load(style, grouping, schedule(&commands, &[]));
        let scenario = Scenario { arrival: ms(5000), ..busy };
        let world = run(&scenario);
        assert_eq!(answers(&world).iter().flatten().count(), 6, "{:?}", answers(&world));
        assert_eq!((world.totals(SPOUT).failed, world.writes.repeats()), (0, 0), "{scenario}");
        assert_eq!((world.totals(1).restarts, world.totals(2).restarts), (1, 2));
    }
}

#[test]
fn added_tasks_get_new_ids_and_all_others_keep_theirs() {
    let commands = [(100, Scale(FIRST, 4)), (400, Scale(FIRST, 1)), (600, Scale(FIRST, 3))];
    let scenario = under_load(Role::Plain, Grouping::Shuffle, schedule(&commands, &[350, 900]));
    let history = run(&scenario).history;
    let [wide, again] = &history.snapshots[..] else { panic!("two looks") };
    assert_eq!((tasks_in(wide, FIRST), tasks_in(wide, SECOND)), (vec![1, 2, 8, 9], vec![3, 4]));
    assert_eq!(tasks_in(again, FIRST), [1, 2, 8]);
    assert!(history.shares.contains_key(&(1, 9)));
}

#[test]
fn the_old_processes_stay_if_the_new_ones_never_get_ready() {
    let faults = schedule(&[(100, Restart(FIRST)), (100, Scale(FIRST, 4))], &[]);
    let busy = under_load(Role::Plain, by_record(), faults);
    let scenario = Scenario { broken_replacements: ms(0)..Duration::MAX, ..busy };
    let world = run(&scenario);
    let [Err(restart), Err(scale)] = answers(&world)[..] else { panic!("{:?}", answers(&world)) };
    assert!(
        restart.contains("keeps its old processes: the new process of task 1 exited with status 1"),
        "{restart}"
    );
    assert!(scale.contains("keeps its 2 tasks"), "{scale}");
    assert_eq!((world.totals(1).restarts, world.totals(SPOUT).failed), (0, 0));
}

#[test]
fn broadcasts_that_wait_do_not_outlive_their_tasks() {
    let faults = schedule(&[(100, Scale(FIRST, 4)), (600, Scale(FIRST, 1))], &[]);
    let scenario = under_load(Role::Plain, Grouping::All, faults);
    let world = run(&scenario);
    assert_eq!((world.totals(SPOUT).acked, world.totals(SPOUT).failed), (4000, 0));
    assert_eq!(world.history.shares[&(1, 1)].len(), 4000);
}

#[test]
fn what_cannot_be_done_is_refused_with_a_reason() {
    let commands =
        [Scale(FIRST, 0), Scale(FIRST, 5000), Restart(ComponentId(SPOUT)), Pause(Some(FIRST))];
    let faults = schedule(&commands.map(|command| (0, command)), &[]);
    let reasons = [
        "bolt1 cannot have 0 tasks: it needs at least one; `pause` stops the work",
        "bolt1 cannot have 5000 tasks: a topology may have 4096 in all",
        "records is not a bolt",
        "bolt1 is not a spout",
    ];
    assert_eq!(
        answers(&run(&under_load(Role::Plain, Grouping::Shuffle, faults))),
        reasons.map(Err)
    );
}

#[test]
fn a_paused_spout_finishes_what_it_has_sent_and_sends_nothing_more() {
    let commands = [(500, Pause(None)), (60_000, Resume(Some(ComponentId(SPOUT))))];
    let scenario = under_load(Role::Plain, Grouping::Shuffle, schedule(&commands, &[30_000]));
    let history = run(&scenario).history;
    assert!(!history.deliveries.iter().any(|(at, ..)| (ms(1000)..ms(60_000)).contains(at)));
    let snapshot = &history.snapshots[0];
    assert!(spout_in(snapshot).paused && spout_in(snapshot).pending == 0);
    assert!((1..4000).contains(&snapshot.components[SPOUT].totals.acked));
}

#[test]
fn a_tap_shows_a_bounded_sample_and_then_closes() {
    let tap = Tap { component: FIRST, stream: StreamId(0), count: Some(25), per_second: 20 };
    let scenario = under_load(Role::Plain, Grouping::Shuffle, schedule(&[(200, tap)], &[]));
    let world = run(&scenario);
    let shown_by = |time| {
        let samples = world.history.replies.iter().filter(|(at, _)| *at <= time);
        samples
            .map(|(_, reply)| if let Reply::Tuples(slice) = reply { slice.range.len() } else { 0 })
            .sum::<usize>()
    };
    assert!((20..=22).contains(&shown_by(ms(300))));
    assert_eq!((shown_by(Duration::MAX), answers(&world)), (25, vec![Ok("the tap is closed")]));
}

#[test]
fn auto_grows_to_its_bound_and_shrinks_when_the_work_is_gone() {
    let bolt = Node { auto: true, per_tuple: ms(10), ..Node::new(Role::Plain, SPOUT) };
    let faults = schedule(&[(25_000, Pause(None)), (60_000, Resume(None))], &[24_000, 59_000]);
    let scenario = Scenario { faults, ..at_least_once(16_000, vec![bolt]) };
    let world = run(&scenario);
    let tasks: Vec<_> =
        world.history.snapshots.iter().map(|it| tasks_in(it, FIRST).len()).collect();
    assert_eq!(tasks, [6, 1], "{}", world.history.log.join("\n"));
    assert_eq!((world.totals(SPOUT).failed, world.writes.repeats()), (0, 0));
}

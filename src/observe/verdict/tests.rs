//! The rules that `tests/observe` cannot provoke, and what must not be mistaken for a fault.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::Plan;
use polybolt_core::*;

use super::{Cause, diagnose};
use crate::observe::report::StatusReport;
use crate::observe::usage::Usage;
use crate::observe::window::Window;
use crate::observe::{Sample, health};
use crate::runtime::load;

const TOPOLOGY: &str = "
name: test
kafka: {brokers: 'b:1'}
spouts: {in: {kafka: {topics: [t]}}}
bolts:
  a: {command: a, inputs: [in], outputs: [x]}
  b: {command: b, inputs: [a], outputs: [x], tick: 60s}
sinks: {out: {inputs: [b], file: {path: out}}}";
const WINDOW: Duration = Duration::from_secs(5);
const NOW: Time = Time(1_000_000_000);
const IN: usize = 0;
const A: usize = 1;
const B: usize = 2;
const OUT: usize = 3;

/// Five seconds in which nothing happened, until a test says otherwise.
struct Scenario {
    plan: Arc<Plan>,
    before: Sample,
    now: Sample,
}

fn ago(seconds: u64) -> Time {
    Time(NOW.0 - seconds * 1_000_000)
}

impl Scenario {
    fn new() -> Self {
        Self::of(TOPOLOGY)
    }

    /// `b` is a window.
    fn with_state() -> Self {
        let window = "inputs: [{from: a, grouping: global}], window: {size: 1m, late: drop}, aggregate: {n: count}";
        let mut scenario =
            Self::of(&TOPOLOGY.replace("command: b, inputs: [a], outputs: [x], tick: 60s", window));
        scenario.component(B).tasks.clear();
        scenario
    }

    fn of(topology: &str) -> Self {
        let mut before = Sample::default();
        let bolt = || Detail::Bolt(BoltSnapshot { concurrency: 1, ..BoltSnapshot::default() });
        let details =
            [Detail::Spout(Box::default()), bolt(), bolt(), Detail::Sink(SinkSnapshot::default())];
        let components =
            details.map(|detail| ComponentSnapshot { detail, ..ComponentSnapshot::default() });
        before.snapshot = Snapshot {
            at: ago(5),
            phase: Phase::Running,
            components: components.into(),
            ..before.snapshot
        };
        for index in [A, B] {
            let task = TaskId(index as u32);
            before.usages.tasks.insert(task, (1, Usage::default()));
            before.snapshot.components[index].tasks.push(TaskSnapshot {
                task,
                state: TaskState::Ready,
                restarts: 0,
                executed: 0,
                busy: Duration::ZERO,
                occupied: Duration::ZERO,
                queued: 0,
                held: 0,
                stuck_since: None,
            });
        }
        let mut now = before.clone();
        now.snapshot.at = NOW;
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, topology).unwrap();
        Self { plan: load(file.path(), None).unwrap().plan, before, now }
    }

    fn component(&mut self, index: usize) -> &mut ComponentSnapshot {
        &mut self.now.snapshot.components[index]
    }

    fn spout(&mut self) -> &mut SpoutSnapshot {
        let Detail::Spout(spout) = &mut self.component(IN).detail else { unreachable!() };
        spout
    }

    fn bolt(&mut self, index: usize) -> &mut BoltSnapshot {
        let Detail::Bolt(bolt) = &mut self.component(index).detail else { unreachable!() };
        bolt
    }

    /// A bolt that is never idle, with these shares of its time on a core and waiting for one.
    fn saturate(&mut self, index: usize, cpu: f64, cpu_wait: f64) {
        let component = self.component(index);
        component.full = WINDOW;
        component.tasks[0].busy = WINDOW;
        component.tasks[0].occupied = WINDOW;
        let usage =
            Usage { cpu: WINDOW.mul_f64(cpu), cpu_wait: WINDOW.mul_f64(cpu_wait), memory: 0 };
        self.now.usages.tasks.insert(TaskId(index as u32), (1, usage));
    }

    fn oldest(&mut self, age: u64, attempts: u32, status: RecordStatus) {
        self.spout().pending = 1;
        self.spout().oldest =
            Some(OldestRecord { place: None, received_at: ago(age), attempts, status });
    }

    fn window(&self) -> Window<'_> {
        Window { plan: &self.plan, before: &self.before, now: &self.now }
    }

    #[track_caller]
    fn expect(&self, kind: Cause, component: Option<&str>) -> String {
        let verdict = diagnose(self.window());
        assert_eq!((verdict.kind, verdict.component.as_deref()), (kind, component), "{verdict:?}");
        verdict.advice.unwrap_or_default()
    }

    fn is_ready(&self) -> bool {
        health::why_unready(self.window(), Duration::ZERO).is_none()
    }
}

#[test]
fn a_crowded_machine_changes_the_advice_and_not_the_kind() {
    let mut scenario = Scenario::new();
    scenario.saturate(A, 0.98, 0.01);
    assert!(scenario.expect(Cause::Cpu, Some("a")).contains("`polybolt scale test a 2`"));
    scenario.saturate(A, 0.08, 0.9);
    assert!(scenario.expect(Cause::Cpu, Some("a")).contains("once there are cores"));
    scenario.saturate(A, 0.01, 0.9);
    scenario.expect(Cause::Waiting, Some("a"));
}

#[test]
fn what_is_held_back_is_not_the_bottleneck() {
    let mut scenario = Scenario::new();
    scenario.saturate(A, 0.0, 0.0);
    scenario.saturate(B, 1.0, 0.0);
    scenario.component(A).blocked = WINDOW;
    scenario.component(A).tasks[0].stuck_since = Some(ago(9));
    scenario.expect(Cause::Cpu, Some("b"));
    scenario.component(B).blocked = WINDOW;
    scenario.component(OUT).full = WINDOW;
    scenario.expect(Cause::Sink, Some("out"));
}

#[test]
fn a_record_is_not_forgotten_while_it_fans_out_or_waits_for_a_tick() {
    let mut scenario = Scenario::new();
    scenario.oldest(100, 0, RecordStatus::Held(ComponentId(B), TaskId(B as u32)));
    scenario.expect(Cause::None, None);
    scenario.oldest(100, 0, RecordStatus::Held(ComponentId(A), TaskId(A as u32)));
    scenario.expect(Cause::Unacked, Some("a"));
    scenario.saturate(A, 1.0, 0.0);
    scenario.expect(Cause::Cpu, Some("a"));
}

#[test]
fn an_old_record_that_has_just_reached_an_idle_bolt_is_not_forgotten() {
    let mut scenario = Scenario::new();
    scenario.oldest(100, 0, RecordStatus::Queued(ComponentId(B)));
    scenario.before.snapshot.components[IN] = scenario.component(IN).clone();
    scenario.oldest(100, 0, RecordStatus::Held(ComponentId(A), TaskId(A as u32)));
    scenario.expect(Cause::None, None);
    scenario.before.snapshot.components[IN] = scenario.component(IN).clone();
    scenario.expect(Cause::Unacked, Some("a"));
}

#[test]
fn a_record_that_keeps_failing_is_named_and_one_that_was_put_off_is_not() {
    let mut scenario = Scenario::new();
    scenario.component(IN).stuck_since = Some(ago(200));
    scenario.spout().retrying = 1;
    scenario.oldest(200, 0, RecordStatus::Retrying(ComponentId(A), String::new()));
    scenario.expect(Cause::None, None);
    assert!(scenario.is_ready());
    scenario.oldest(200, 7, RecordStatus::Retrying(ComponentId(A), String::new()));
    scenario.expect(Cause::Failing, Some("a"));
    assert!(!scenario.is_ready());
}

#[test]
fn lag_with_room_to_spare_is_the_broker_s_unless_the_host_is_out_of_cpu() {
    let mut scenario = Scenario::new();
    let partition = Partition::Kafka("t".into(), 0);
    scenario.spout().partitions = vec![PartitionSnapshot {
        partition,
        read_to: Some(0),
        finished_to: Some(0),
        end: Some(9000),
        timestamp_ms: None,
    }];
    scenario.before.snapshot.components[IN] = scenario.component(IN).clone();
    scenario.spout().starved = WINDOW;
    scenario.component(IN).totals.acked = 50_000;
    scenario.expect(Cause::None, None);
    scenario.component(IN).totals.acked = 500;
    scenario.expect(Cause::Broker, Some("in"));
    scenario.before.usages.readers.insert(7, Usage::default());
    scenario.now.usages.readers.insert(7, Usage { cpu: WINDOW, ..Usage::default() });
    scenario.expect(Cause::Reading, Some("in"));
    scenario.now.usages.engine.cpu = WINDOW;
    scenario.expect(Cause::Host, None);
}

#[test]
fn threads_that_queue_for_a_core_together_are_still_waiting() {
    let mut scenario = Scenario::new();
    scenario.saturate(A, 0.08, 0.72);
    scenario.bolt(A).concurrency = 16;
    scenario.expect(Cause::Waiting, Some("a"));
    scenario.saturate(A, 0.1, 0.95);
    scenario.expect(Cause::Cpu, Some("a"));
}

#[test]
fn advice_is_for_a_setting_that_the_user_can_raise() {
    let mut scenario = Scenario::new();
    scenario.saturate(A, 0.0, 0.0);
    scenario.bolt(A).is_classic = true;
    assert!(scenario.expect(Cause::Waiting, Some("a")).starts_with("Raise its `parallelism`"));
    scenario.saturate(A, 1.0, 0.0);
    scenario.bolt(A).auto_parallelism = true;
    assert!(scenario.expect(Cause::Cpu, Some("a")).contains("`max_parallelism`"));
}

#[test]
fn bolts_that_take_turns_at_holding_a_spout_back_are_not_keeping_up() {
    let mut scenario = Scenario::new();
    scenario.component(IN).blocked = WINDOW;
    scenario.component(IN).totals.acked = 3000;
    for (bolt, busy) in [(A, 0.8), (B, 0.65)] {
        scenario.component(bolt).full = WINDOW.mul_f64(0.4);
        scenario.component(bolt).tasks[0].busy = WINDOW.mul_f64(busy);
    }
    scenario.expect(Cause::Waiting, Some("a"));
}

#[test]
fn a_full_queue_does_not_blame_a_bolt_that_is_far_idler_than_another() {
    let mut scenario = Scenario::new();
    scenario.component(A).full = WINDOW;
    scenario.component(A).tasks[0].busy = WINDOW.mul_f64(0.09);
    scenario.component(B).tasks[0].busy = WINDOW.mul_f64(0.7);
    scenario.expect(Cause::Waiting, Some("b"));
    scenario.bolt(A).concurrency = 64;
    scenario.expect(Cause::Waiting, Some("a"));
}

#[test]
fn a_sink_that_has_most_of_a_capped_spout_s_records_is_named_before_bolts_that_get_bursts() {
    let mut scenario = Scenario::new();
    scenario.spout().capped = WINDOW;
    scenario.spout().pending = 2000;
    scenario.component(IN).totals.acked = 5000;
    scenario.component(OUT).totals.acked = 5000;
    scenario.saturate(A, 1.0, 0.0);
    scenario.expect(Cause::Cpu, Some("a"));
    let write_time = Duration::from_secs(7000);
    scenario.component(OUT).detail =
        Detail::Sink(SinkSnapshot { write_time, occupied: WINDOW, ..SinkSnapshot::default() });
    scenario.expect(Cause::Sink, Some("out"));
}

#[test]
fn limits_that_the_user_set_are_named() {
    let mut scenario = Scenario::new();
    scenario.spout().capped = WINDOW;
    scenario.spout().pending = 10;
    scenario.expect(Cause::MaxPending, Some("in"));
    scenario.spout().behind_key = 9;
    scenario.expect(Cause::HotKey, Some("in"));
    scenario.component(A).detail =
        Detail::Bolt(BoltSnapshot { throttled: WINDOW, ..BoltSnapshot::default() });
    scenario.expect(Cause::RateLimit, Some("a"));
}

#[test]
fn a_standby_is_healthy_and_ready_unless_its_thread_is_silent() {
    let mut scenario = Scenario::new();
    scenario.now.snapshot.role = Role::Standby;
    scenario.component(IN).stuck_since = Some(ago(900));
    scenario.expect(Cause::Standby, None);
    assert_eq!(health::why_unready(scenario.window(), Duration::ZERO), None);
    assert!(health::why_unready(scenario.window(), Duration::from_secs(31)).is_some());
    assert!(health::why_unhealthy(Duration::from_secs(31)).is_some());
}

#[test]
fn a_restoring_host_is_healthy_and_not_ready() {
    let mut scenario = Scenario::with_state();
    let restoring =
        state::Restoring { done: 40, left: 60, time_left: Some(Duration::from_secs(12)) };
    for role in [Role::Active, Role::Standby] {
        (scenario.now.snapshot.role, scenario.now.snapshot.restoring) = (role, Some(restoring));
        scenario.expect(Cause::Restoring, None);
        let report = StatusReport::of(scenario.window(), Duration::ZERO);
        assert!(report.verdict.text.ends_with("40% done, 12.0 s left."), "{report}");
        assert!(report.host.unhealthy.is_none() && !scenario.is_ready());
    }
    scenario.now.snapshot.restoring = Some(state::Restoring { left: 0, ..restoring });
    assert!(scenario.is_ready());
}

#[test]
fn a_few_late_tuples_do_not_hide_a_bottleneck() {
    let mut scenario = Scenario::with_state();
    let lag_needed = Some(Duration::from_millis(7200));
    scenario.component(B).state = Some(StateSnapshot { lag_needed, ..StateSnapshot::default() });
    scenario.component(B).totals = Totals { executed: 1000, late: 1, ..Totals::default() };
    assert!(scenario.expect(Cause::Late, Some("b")).contains("`lag: 8s`"));
    scenario.saturate(A, 0.98, 0.01);
    scenario.expect(Cause::Cpu, Some("a"));
    scenario.component(B).totals.late = 100;
    scenario.expect(Cause::Late, Some("b"));
}

#[test]
fn a_built_in_bolt_is_not_advised_to_have_more_tasks() {
    let mut scenario = Scenario::with_state();
    scenario.component(B).full = WINDOW;
    assert!(!scenario.expect(Cause::Host, Some("b")).contains("parallelism"));
}

//! Rules for what limits the throughput of a healthy topology.

use std::time::Duration;

use polybolt_core::plan::{Grouping, Kind};
use polybolt_core::{BoltSnapshot, RecordStatus, SpoutSnapshot};

use super::types::{Cause, Verdict};
use crate::observe::human::{self, percent};
use crate::observe::usage::Usage;
use crate::observe::window::{ComponentWindow, Delta, Window, finished, lag, mean_of};

/// A state that holds for this share of the window counts as the normal one.
const MOSTLY: f64 = 0.5;
/// A thread or a task that is busy for this share of the window has no time to spare.
const SATURATED: f64 = 0.85;
/// Below this share, nothing is to blame even if the spouts fall behind.
const NOTABLE: f64 = 0.25;
/// A bolt is CPU-bound if it wants a core for this share of the time that it has work.
const CPU_BOUND: f64 = 0.6;
/// The threshold is higher with `concurrency` above one. Such a bolt gains from more concurrency until it has no CPU
/// time left. Also, on a loaded machine its threads wait for a core at the same time, which inflates the sum.
const CPU_BOUND_IF_CONCURRENT: f64 = 0.9;
/// A sink that takes this long is behind, however much more it would accept.
const SLOW_WRITE: Duration = Duration::from_secs(3);
/// End offsets are a second old, so a lag of less than this many seconds of work is noise.
const LAG_SECONDS: f64 = 2.0;

/// The component that holds others back, and is not held back itself.
pub(super) fn overloaded(window: Window<'_>) -> Option<Verdict> {
    most_overloaded(window, MOSTLY, SATURATED)
}

/// A spout falls behind, but no single component holds it back most of the time. They may be taking turns.
pub(super) fn falling_behind(window: Window<'_>) -> Option<Verdict> {
    let (spout, _) = window.spouts().find(|(component, spout)| {
        component.stats.share(|stats| stats.blocked) >= MOSTLY
            || backlog(component, spout).is_some()
    })?;
    most_overloaded(window, NOTABLE, NOTABLE).or_else(|| {
        let behind = backlog(&spout, &spout.spout()?)?;
        let rate = spout.stats.rate(finished);
        let name = spout.name;
        let behind = human::counted_with_commas(behind, "record");
        let rate = human::rate(rate);
        let text = format!("No one part holds it back. {name} has {behind} to go, at {rate}.");
        Some(Verdict::plain(Cause::None, text))
    })
}

/// Blames the component with the highest [`load_score`], if that is at least `least`.
fn most_overloaded(window: Window<'_>, least: f64, least_busy: f64) -> Option<Verdict> {
    let scores =
        window.components().map(|component| (load_score(&component, least_busy), component));
    let (_, component) =
        scores.filter(|(load_score, _)| *load_score >= least).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let component = far_busier(&component).unwrap_or(component);
    Some(
        component.bolt().map_or_else(|| slow_sink(&component), |bolt| slow_bolt(&component, &bolt)),
    )
}

/// A bolt that is far busier than `component`, and so is the likelier bottleneck.
///
/// On a loaded machine even a nearly idle bolt's queue fills, while that bolt and the host wait for a core.
fn far_busier<'a>(component: &ComponentWindow<'a>) -> Option<ComponentWindow<'a>> {
    let load = |component: &ComponentWindow<'_>| {
        let cpu = |task| component.window.share(component.window.task_usage(task).cpu);
        component
            .tasks()
            .map(|task| component.busy(&task).max(cpu(task.now.task)))
            .fold(0.0, f64::max)
    };
    // With many handlers or a rate limit, a bolt can be the bottleneck at any load.
    component
        .bolt()
        .filter(|bolt| bolt.now.concurrency == 1 && bolt.share(|bolt| bolt.throttled) < NOTABLE)?;
    let bolts = component.window.components().filter(|other| other.bolt().is_some());
    let loads = bolts.map(|other| (load(&other) - other.stats.share(|stats| stats.blocked), other));
    let (most, busiest) = loads.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (most >= NOTABLE.max(2.0 * load(component))).then_some(busiest)
}

/// The spout's lag, if it had much left to read at both ends of the window.
fn backlog(component: &ComponentWindow<'_>, spout: &Delta<'_, SpoutSnapshot>) -> Option<u64> {
    let unread =
        |spout: &SpoutSnapshot| lag(spout).unwrap_or(0).saturating_sub(spout.pending as u64);
    let least = unread(spout.now).min(unread(spout.before));
    lag(spout.now).filter(|_| least as f64 > LAG_SECONDS * component.stats.rate(finished))
}

/// How much a component holds others back, less how much it is held back itself.
///
/// A task's busy share counts only if it is at least `least_busy`.
fn load_score(component: &ComponentWindow<'_>, least_busy: f64) -> f64 {
    let full = component.stats.share(|stats| stats.full);
    if let Some(bolt) = component.bolt() {
        let busiest =
            component.tasks().map(|task| component.busy(&task)).filter(|busy| *busy >= least_busy);
        let throttled = bolt.share(|bolt| bolt.throttled);
        return busiest.fold(full.max(throttled), f64::max)
            - component.stats.share(|stats| stats.blocked);
    }
    let stuck = component.stats.now.stuck_since.map(|since| component.window.age(since));
    let is_behind =
        stuck >= Some(SLOW_WRITE) || component.write_time() >= Some(SLOW_WRITE.as_secs_f64());
    match component.sink() {
        Some(_) if is_behind => f64::INFINITY,
        Some(_) => full,
        None => 0.0,
    }
}

fn slow_bolt(component: &ComponentWindow<'_>, bolt: &Delta<'_, BoltSnapshot>) -> Verdict {
    if component.is_built_in() {
        let advice = "The host runs it on one core. Give it fewer tuples with `where`, or raise `state_memory` if its state is larger than that.";
        return Verdict::at(component, Cause::Host, "is the bottleneck.")
            .advise("state_memory", advice);
    }
    if bolt.share(|bolt| bolt.throttled) >= MOSTLY {
        let rate = human::rate(component.stats.rate(|stats| stats.totals.executed));
        let text = format_args!("is the bottleneck: its rate limit holds it to {rate}.");
        let advice = "Raise its `rate_limit`, if what it calls can take more.";
        return Verdict::at(component, Cause::RateLimit, text).advise("rate_limit", advice);
    }
    let usage = component.usage();
    let occupied: f64 = component.tasks().map(|task| task.spent(|task| task.occupied)).sum();
    let on_cpu = (usage.cpu_wanted().as_secs_f64() / occupied.max(0.001)).min(1.0);
    let least = if bolt.now.concurrency > 1 { CPU_BOUND_IF_CONCURRENT } else { CPU_BOUND };
    let is_cpu = on_cpu >= least;
    let tasks = component.stats.now.tasks.len();
    // `slots` is how many tuples can make progress at once. Tuples with equal keys run one at a time, even within a task.
    let slots = if is_cpu { tasks } else { tasks * bolt.now.concurrency };
    if let Some(verdict) = hot_key(component, bolt.now, slots) {
        return verdict;
    }
    let each = bolt.observed(|bolt| &bolt.handler_time).mean();
    let each = each.map(|time| format!(", {} a tuple", human::time(time))).unwrap_or_default();
    if is_cpu {
        let text = format_args!("is the bottleneck: it is CPU-bound{each}.");
        return more_tasks(Verdict::at(component, Cause::Cpu, text), component, usage);
    }
    // Measure the wait per handler: with many handlers, each waits for far more of its time than the process does.
    let in_handlers = bolt.spent(|bolt| bolt.busy).max(occupied).max(0.001);
    let waits = percent(1.0 - on_cpu * occupied / in_handlers);
    let text = format_args!("is the bottleneck: it is waiting for {waits} of its time{each}.");
    let verdict = Verdict::at(component, Cause::Waiting, text);
    if bolt.now.is_classic {
        let advice = format!(
            "Raise its `parallelism` (now {tasks}): a classic bolt handles one tuple at a time. On polybolt's adapter, one task can wait for many."
        );
        return verdict.advise("parallelism", advice);
    }
    if component.plan.state.is_some() {
        let advice =
            format!("Raise its `parallelism` (now {tasks}): a task has one key at a time.");
        return verdict.advise("parallelism", advice);
    }
    let now = bolt.now.concurrency;
    let advice = if bolt.now.auto_concurrency {
        format!(
            "Its `concurrency` is `auto` (now {now}), and grows while that raises the rate. If it stays, what the bolt waits for can take no more."
        )
    } else {
        format!(
            "Raise its `concurrency` (now {now}), so that more tuples wait at once; if its code cannot run concurrently, its `parallelism`."
        )
    };
    verdict.advise("concurrency", advice)
}

/// A key that has enough tuples to fill one of the `slots` limits the rate, however many slots are added.
fn hot_key(component: &ComponentWindow<'_>, bolt: &BoltSnapshot, slots: usize) -> Option<Verdict> {
    if component.plan.inputs.iter().all(|input| input.grouping == Grouping::Global)
        && bolt.concurrency == 1
    {
        let text =
            "is the bottleneck: its `global` input is one hot key, which all goes to one task.";
        let advice = "Combine tuples upstream, or use a `fields` `grouping`.";
        return Some(Verdict::at(component, Cause::HotKey, text).advise("grouping", advice));
    }
    let top =
        bolt.top_key.filter(|top| top.share >= (0.9 / slots.max(1) as f64).clamp(0.1, 0.7))?;
    let text = format_args!(
        "is the bottleneck: one hot key is {} of its input, all for task {}.",
        percent(top.share),
        top.task
    );
    let advice = match component.plan.state {
        Some(_) => {
            "More tasks will not help. Change its `grouping` to a finer key, or combine that key's tuples upstream."
        }
        None => {
            "More tasks will not help. Change its `grouping` to `partial_key` or to a finer key, or combine that key's tuples upstream."
        }
    };
    Some(Verdict::at(component, Cause::HotKey, text).advise("grouping", advice))
}

fn more_tasks(verdict: Verdict, component: &ComponentWindow<'_>, usage: Usage) -> Verdict {
    let tasks = component.stats.now.tasks.len();
    let queueing = usage.cpu_wait.as_secs_f64() / (usage.cpu + usage.cpu_wait).as_secs_f64();
    if queueing >= 0.25 {
        let advice = format!(
            "Raise its `parallelism` (now {tasks}) once there are cores for that: it already lacks one {} of the time. Another host would share the load.",
            percent(queueing)
        );
        return verdict.advise("parallelism", advice);
    }
    if component.bolt().is_some_and(|bolt| bolt.now.auto_parallelism) {
        let advice = format!(
            "Its `parallelism` is `auto` (now {tasks}), and grows while that raises the rate, up to `max_parallelism`."
        );
        return verdict.advise("max_parallelism", advice);
    }
    let topology = &component.window.plan.name;
    let bolt = shlex::try_quote(component.name).unwrap_or_default();
    let at_once = component
        .bolt()
        .map(|_| format!(" `polybolt scale {topology} {bolt} {}` tries it at once.", 2 * tasks));
    let advice = format!("Raise its `parallelism` (now {tasks}).{}", at_once.unwrap_or_default());
    verdict.advise("parallelism", advice)
}

fn slow_sink(component: &ComponentWindow<'_>) -> Verdict {
    let how = match (component.write_time(), component.stats.now.stuck_since) {
        (Some(time), _) => {
            let rate = human::rate(component.stats.rate(finished));
            format!("it writes {rate}, and a write takes {}", human::time(time))
        }
        (None, Some(since)) => {
            format!("it has written nothing for {}", human::duration(component.window.age(since)))
        }
        (None, None) => "it has written nothing lately".to_owned(),
    };
    if matches!(component.plan.kind, Kind::Hop(_)) {
        let advice = "Look at the broker and the network, or combine tuples before the hop; if the broker is only far away, raise the spout's `max_pending`.";
        let text = format_args!("is waiting for the broker: {how}.");
        return Verdict::at(component, Cause::Broker, text).advise("max_pending", advice);
    }
    let advice = "More tasks will not help. Speed up what it writes to, or write less; if that is only far away, raise the spout's `max_pending`.";
    Verdict::at(component, Cause::Sink, format_args!("is the bottleneck, a slow sink: {how}."))
        .advise("max_pending", advice)
}

/// A slow sink keeps a spout at `max_pending`.
///
/// A sink accepts so much that the spout may reach its limit before the sink's queue fills. Records are then released in
/// bursts, as the sink finishes earlier ones. The bursts fill the queues of bolts that are not to blame.
pub(super) fn capped_by_a_sink(window: Window<'_>) -> Option<Verdict> {
    let mut capped =
        window.spouts().filter(|(_, spout)| spout.share(|spout| spout.capped) >= MOSTLY);
    capped.find_map(|(component, spout)| slowest_sink(window, time_under_way(&component, &spout)?))
}

/// A spout's oldest record waits for a slow sink. The spout may have reached its end before any queue filled.
pub(super) fn waiting_for_a_sink(window: Window<'_>) -> Option<Verdict> {
    window.spouts().find_map(|(component, spout)| {
        let RecordStatus::Writing(sink) = spout.now.oldest.as_ref()?.status else {
            return None;
        };
        let sink = window.component(sink);
        let times = time_in_sink(&sink).zip(time_under_way(&component, &spout));
        // The record's age proves nothing: one that was read far ahead is old, however quick the sink is.
        let is_the_wait = times.is_none_or(|(write, whole)| write >= MOSTLY * whole)
            && sink.sink()?.share(|sink| sink.occupied) >= MOSTLY;
        is_the_wait.then(|| slow_sink(&sink))
    })
}

/// The mean seconds from a record's release into the topology to its last ack, by Little's law.
///
/// Complete latency would not do, since it includes the wait before the release.
fn time_under_way(
    component: &ComponentWindow<'_>,
    spout: &Delta<'_, SpoutSnapshot>,
) -> Option<f64> {
    let pending = (spout.before.pending + spout.now.pending) as f64 / 2.0;
    mean_of(pending * component.window.seconds(), component.stats.added(finished))
}

/// The mean seconds that a tuple spends in a sink.
///
/// Finished writes understate that while a backlog grows, so it is also estimated from the backlog, by Little's law.
fn time_in_sink(component: &ComponentWindow<'_>) -> Option<f64> {
    let sink = component.sink().filter(|sink| sink.share(|sink| sink.occupied) >= NOTABLE)?;
    let unanswered = (sink.before.unanswered + sink.now.unanswered) as f64 / 2.0;
    let by_backlog =
        mean_of(unanswered * component.window.seconds(), component.stats.added(finished))?;
    Some(by_backlog.max(component.write_time()?))
}

/// Blames the slowest sink, if it accounts for most of the `seconds` that a record is under way.
fn slowest_sink(window: Window<'_>, seconds: f64) -> Option<Verdict> {
    let fed = window.components().filter(|component| !component.plan.inputs.is_empty());
    let times = fed.filter_map(|component| Some((time_in_sink(&component)?, component)));
    let (time, sink) = times.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (time >= MOSTLY * seconds).then(|| slow_sink(&sink))
}

pub(super) fn capped(window: Window<'_>) -> Option<Verdict> {
    let (component, spout) =
        window.spouts().find(|(_, spout)| spout.share(|spout| spout.capped) >= MOSTLY)?;
    let pending = human::counted_with_commas(spout.now.pending as u64, "unfinished record");
    Some(if 2 * spout.now.behind_key > spout.now.pending {
        let text = format_args!(
            "is held back by a hot key: most of its {pending} wait for an earlier one of their key."
        );
        let advice = "With `ordered: key` a key has one record under way. Use a finer key, or shorten a record's way.";
        Verdict::at(&component, Cause::HotKey, text).advise("ordered", advice)
    } else {
        let text =
            format_args!("is at its limit with {pending}, though no bolt or sink is overloaded.");
        let whose = if component.is_internal() { "the first spout's" } else { "its" };
        let advice = format!(
            "Raise {whose} `max_pending` or `max_pending_bytes`, or have bolts keep tuples for less time."
        );
        Verdict::at(&component, Cause::MaxPending, text).advise("max_pending", advice)
    })
}

pub(super) fn host(window: Window<'_>) -> Option<Verdict> {
    is_saturated(window, window.usage(|usages| Some(usages.engine))).then(|| {
        let text = "The host is the bottleneck: the thread that routes tuples has no CPU to spare.";
        let advice = "Start another host to share the partitions, or have bolts emit fewer tuples.";
        Verdict::plain(Cause::Host, text).advise(None, advice)
    })
}

/// A spout has room for more records, but its source delivers too few.
pub(super) fn starved(window: Window<'_>) -> Option<Verdict> {
    window.spouts().find_map(|(component, spout)| match component.plan.kind {
        Kind::Spout(_) => busy_command_spout(&component),
        _ => slow_source(&component, &spout),
    })
}

fn busy_command_spout(component: &ComponentWindow<'_>) -> Option<Verdict> {
    let window = component.window;
    if !component.tasks().any(|task| is_saturated(window, window.task_usage(task.now.task))) {
        return None;
    }
    let verdict = Verdict::at(component, Cause::Cpu, "is the bottleneck: it is CPU-bound.");
    Some(more_tasks(verdict, component, component.usage()))
}

/// Blames the broker, unless the source reads a file or a reading thread is out of CPU.
fn slow_source(
    component: &ComponentWindow<'_>,
    spout: &Delta<'_, SpoutSnapshot>,
) -> Option<Verdict> {
    let window = component.window;
    let behind = human::counted_with_commas(backlog(component, spout)?, "record");
    if spout.share(|spout| spout.starved) < MOSTLY {
        return None;
    }
    let pace = format!("{} with {behind} to go", human::rate(component.stats.rate(finished)));
    let mut readers = window.now.usages.readers.keys();
    let is_decoding = readers
        .any(|id| is_saturated(window, window.usage(|usages| usages.readers.get(id).copied())));
    if component.reads_kafka() && !is_decoding {
        let text = format_args!("is waiting for the broker, which delivers {pace}.");
        let advice = "Look at the broker and the network; over a slow link, raise `fetch.max.bytes` in `kafka.properties`.";
        return Some(
            Verdict::at(component, Cause::Broker, text).advise("kafka.properties", advice),
        );
    }
    let text = format_args!("is the bottleneck: it reads and decodes {pace}.");
    let verdict = Verdict::at(component, Cause::Reading, text);
    if component.is_internal() {
        return Some(verdict.advise(None, "Start another host."));
    }
    let advice = "Pick fewer `outputs`, skip records early with a `where` on the whole value, or start another host.";
    Some(verdict.advise("outputs", advice))
}

/// A later stage of a `cluster` lags, so the stage before it waits.
///
/// The earlier rules found nothing slow on this host. So the cause is another host, or partitions that no host owns yet.
pub(super) fn later_stage(window: Window<'_>) -> Option<Verdict> {
    window.hops().find_map(|(writer, hop)| {
        let sink = writer.sink().filter(|sink| sink.before.holds_back || sink.now.holds_back)?;
        let reader = window.component(hop.reader);
        let all = sink.now.hop_lag?;
        let here = lag(reader.spout()?.now).unwrap_or(0);
        let text = format_args!(
            "is {} behind, {} of them on this host, so the stage before it waits.",
            human::counted_with_commas(all, "record"),
            human::count(here.min(all))
        );
        let advice = "Ask the other hosts for their `status`, or start another. `cluster.max_lag` sets how far a stage may run ahead.";
        Some(Verdict::at(&reader, Cause::LaterStage, text).advise("cluster.max_lag", advice))
    })
}

fn is_saturated(window: Window<'_>, usage: Usage) -> bool {
    window.share(usage.cpu_wanted()) >= SATURATED
}

//! Rules for what sets the pace of a topology that works.

use std::time::Duration;

use polybolt_core::plan::{Grouping, Kind};
use polybolt_core::{BoltSnapshot, SpoutSnapshot, Whereabouts};

use super::{Cause, Verdict};
use crate::observe::usage::Usage;
use crate::observe::window::{Change, Part, Window, finished, lag, per};
use crate::observe::words::{self, percent};

/// The share of the time from which something is the rule, not the exception.
const MOSTLY: f64 = 0.5;
/// The share from which a thread or a task has no time to spare.
const SATURATED: f64 = 0.85;
/// Below this share, nothing is to blame even if the spouts fall behind.
const NOTABLE: f64 = 0.25;
/// A bolt is CPU-bound if it wants a core for this share of the time that it has work. One that handles many tuples
/// at once gains from more until it has no time left, and on a crowded machine its threads' waits for a core overlap.
const CPU_BOUND: f64 = 0.6;
const CPU_BOUND_IF_CONCURRENT: f64 = 0.9;
/// A sink that takes this long is behind, however much more it would accept.
const SLOW_WRITE: Duration = Duration::from_secs(3);
/// Ends are a second old, so less lag than this many seconds of work says nothing.
const LAG_SECONDS: f64 = 2.0;

/// The component that holds others back, and is not held back itself.
pub fn strained(window: Window<'_>) -> Option<Verdict> {
    most_strained(window, MOSTLY, SATURATED)
}

/// Components may take turns at holding a spout back, so that none does most of the time.
pub fn falling_behind(window: Window<'_>) -> Option<Verdict> {
    let (spout, _) = window.spouts().find(|(part, spout)| {
        part.all.share(|all| all.blocked) >= MOSTLY || backlog(part, spout).is_some()
    })?;
    most_strained(window, NOTABLE, NOTABLE).or_else(|| {
        let (behind, rate) = (backlog(&spout, &spout.spout()?)?, spout.all.rate(finished));
        let (name, behind, rate) =
            (spout.name, words::counted(behind, "record"), words::rate(rate));
        let text = format!("No one part holds it back. {name} has {behind} to go, at {rate}.");
        Some(Verdict::plain(Cause::None, text))
    })
}

/// A task's busy share counts from `least_busy` on.
fn most_strained(window: Window<'_>, least: f64, least_busy: f64) -> Option<Verdict> {
    let strains = window.parts().map(|part| (strain(&part, least_busy), part));
    let (_, part) =
        strains.filter(|(strain, _)| *strain >= least).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let part = far_busier(&part).unwrap_or(part);
    Some(part.bolt().map_or_else(|| slow_sink(&part), |bolt| slow_bolt(&part, &bolt)))
}

/// On a crowded machine, the queue of a bolt with little to do fills while it and the host wait for their turns.
fn far_busier<'a>(part: &Part<'a>) -> Option<Part<'a>> {
    let load = |part: &Part<'_>| {
        let cpu = |task| part.window.share(part.window.task_usage(task).cpu);
        part.tasks().map(|task| part.busy(&task).max(cpu(task.now.task))).fold(0.0, f64::max)
    };
    // With many handlers or a rate limit, a bolt may set the pace at any load.
    part.bolt()
        .filter(|bolt| bolt.now.concurrency == 1 && bolt.share(|bolt| bolt.throttled) < NOTABLE)?;
    let bolts = part.window.parts().filter(|other| other.bolt().is_some());
    let loads = bolts.map(|other| (load(&other) - other.all.share(|all| all.blocked), other));
    let (most, busiest) = loads.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (most >= NOTABLE.max(2.0 * load(part))).then_some(busiest)
}

/// Its lag, if it has had much still to read all through the window.
fn backlog(part: &Part<'_>, spout: &Change<'_, SpoutSnapshot>) -> Option<u64> {
    let unread =
        |spout: &SpoutSnapshot| lag(spout).unwrap_or(0).saturating_sub(spout.pending as u64);
    let least = unread(spout.now).min(unread(spout.before));
    lag(spout.now).filter(|_| least as f64 > LAG_SECONDS * part.all.rate(finished))
}

fn strain(part: &Part<'_>, least_busy: f64) -> f64 {
    let full = part.all.share(|all| all.full);
    if let Some(bolt) = part.bolt() {
        let busiest = part.tasks().map(|task| part.busy(&task)).filter(|busy| *busy >= least_busy);
        let throttled = bolt.share(|bolt| bolt.throttled);
        return busiest.fold(full.max(throttled), f64::max) - part.all.share(|all| all.blocked);
    }
    let stuck = part.all.now.stuck_since.map(|since| part.window.age(since));
    let is_behind =
        stuck >= Some(SLOW_WRITE) || part.write_time() >= Some(SLOW_WRITE.as_secs_f64());
    match part.sink() {
        Some(_) if is_behind => f64::INFINITY,
        Some(_) => full,
        None => 0.0,
    }
}

fn slow_bolt(part: &Part<'_>, bolt: &Change<'_, BoltSnapshot>) -> Verdict {
    if bolt.share(|bolt| bolt.throttled) >= MOSTLY {
        let rate = words::rate(part.all.rate(|all| all.totals.executed));
        let text = format_args!("is the bottleneck: its rate limit holds it to {rate}.");
        let advice = "Raise its `rate_limit`, if what it calls can take more.";
        return Verdict::at(part, Cause::RateLimit, text).advise("rate_limit", advice);
    }
    let usage = part.usage();
    let occupied: f64 = part.tasks().map(|task| task.spent(|task| task.occupied)).sum();
    let on_cpu = (usage.cpu_wanted().as_secs_f64() / occupied.max(0.001)).min(1.0);
    let least = if bolt.now.concurrency > 1 { CPU_BOUND_IF_CONCURRENT } else { CPU_BOUND };
    let (is_cpu, tasks) = (on_cpu >= least, part.all.now.tasks.len());
    // Equal keys run one at a time, also within a task.
    let lanes = if is_cpu { tasks } else { tasks * bolt.now.concurrency };
    if let Some(verdict) = hot_key(part, bolt.now, lanes) {
        return verdict;
    }
    let each = bolt.observed(|bolt| &bolt.handler_time).mean();
    let each = each.map(|time| format!(", {} a tuple", words::time(time))).unwrap_or_default();
    if is_cpu {
        let text = format_args!("is the bottleneck: it is CPU-bound{each}.");
        return more_tasks(Verdict::at(part, Cause::Cpu, text), part, usage);
    }
    // Among many handlers, each waits for far more of its time than the process does.
    let in_handlers = bolt.spent(|bolt| bolt.busy).max(occupied).max(0.001);
    let waits = percent(1.0 - on_cpu * occupied / in_handlers);
    let text = format_args!("is the bottleneck: it is waiting for {waits} of its time{each}.");
    let verdict = Verdict::at(part, Cause::Waiting, text);
    if bolt.now.is_classic {
        let advice = format!(
            "Raise its `parallelism` (now {tasks}): a classic bolt handles one tuple at a time. On polybolt's adapter, one task can wait for many."
        );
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

/// A key with a whole lane's share of the tuples sets the pace however many lanes are added.
fn hot_key(part: &Part<'_>, bolt: &BoltSnapshot, lanes: usize) -> Option<Verdict> {
    if part.plan.inputs.iter().all(|input| input.grouping == Grouping::Global)
        && bolt.concurrency == 1
    {
        let text =
            "is the bottleneck: its `global` input is one hot key, which all goes to one task.";
        let advice = "Combine tuples upstream, or use a `fields` `grouping`.";
        return Some(Verdict::at(part, Cause::HotKey, text).advise("grouping", advice));
    }
    let top =
        bolt.top_key.filter(|top| top.share >= (0.9 / lanes.max(1) as f64).clamp(0.1, 0.7))?;
    let text = format_args!(
        "is the bottleneck: one hot key is {} of its input, all for task {}.",
        percent(top.share),
        top.task
    );
    let advice = "More tasks will not help. Change its `grouping` to `partial_key` or to a finer key, or combine that key's tuples upstream.";
    Some(Verdict::at(part, Cause::HotKey, text).advise("grouping", advice))
}

fn more_tasks(verdict: Verdict, part: &Part<'_>, usage: Usage) -> Verdict {
    let tasks = part.all.now.tasks.len();
    let queueing = usage.cpu_wait.as_secs_f64() / (usage.cpu + usage.cpu_wait).as_secs_f64();
    if queueing >= 0.25 {
        let advice = format!(
            "Raise its `parallelism` (now {tasks}) once there are cores for that: it already lacks one {} of the time. Another host would share the load.",
            percent(queueing)
        );
        return verdict.advise("parallelism", advice);
    }
    if part.bolt().is_some_and(|bolt| bolt.now.auto_parallelism) {
        let advice = format!(
            "Its `parallelism` is `auto` (now {tasks}), and grows while that raises the rate, up to `max_parallelism`."
        );
        return verdict.advise("max_parallelism", advice);
    }
    let (topology, bolt) =
        (&part.window.plan.name, shlex::try_quote(part.name).unwrap_or_default());
    let at_once = part
        .bolt()
        .map(|_| format!(" `polybolt scale {topology} {bolt} {}` tries it at once.", 2 * tasks));
    let advice = format!("Raise its `parallelism` (now {tasks}).{}", at_once.unwrap_or_default());
    verdict.advise("parallelism", advice)
}

fn slow_sink(part: &Part<'_>) -> Verdict {
    let how = match (part.write_time(), part.all.now.stuck_since) {
        (Some(time), _) => {
            let rate = words::rate(part.all.rate(finished));
            format!("it writes {rate}, and a write takes {}", words::time(time))
        }
        (None, Some(since)) => {
            format!("it has written nothing for {}", words::span(part.window.age(since)))
        }
        (None, None) => "it has written nothing lately".to_owned(),
    };
    if matches!(part.plan.kind, Kind::Hop(_)) {
        let advice = "Look at the broker and the network, or combine tuples before the hop; if the broker is only far away, raise the spout's `max_pending`.";
        let text = format_args!("is waiting for the broker: {how}.");
        return Verdict::at(part, Cause::Broker, text).advise("max_pending", advice);
    }
    let advice = "More tasks will not help. Speed up what it writes to, or write less; if that is only far away, raise the spout's `max_pending`.";
    Verdict::at(part, Cause::Sink, format_args!("is the bottleneck, a slow sink: {how}."))
        .advise("max_pending", advice)
}

/// A sink accepts so much that a spout may reach its limit before the sink's queue fills. Records then come in
/// bursts, as the sink lets them go, and those fill the queues of innocent bolts.
pub fn capped_by_a_sink(window: Window<'_>) -> Option<Verdict> {
    let mut capped =
        window.spouts().filter(|(_, spout)| spout.share(|spout| spout.capped) >= MOSTLY);
    capped.find_map(|(part, spout)| slowest_sink(window, time_under_way(&part, &spout)?))
}

/// Or the spout may reach its end.
pub fn waiting_for_a_sink(window: Window<'_>) -> Option<Verdict> {
    window.spouts().find_map(|(part, spout)| {
        let Whereabouts::Writing(sink) = spout.now.oldest.as_ref()?.whereabouts else {
            return None;
        };
        let sink = window.part(sink);
        let times = time_in_sink(&sink).zip(time_under_way(&part, &spout));
        // A record that has long been read ahead is old, however quick the sink.
        let is_the_wait = times.is_none_or(|(write, whole)| write >= MOSTLY * whole)
            && sink.sink()?.share(|sink| sink.occupied) >= MOSTLY;
        is_the_wait.then(|| slow_sink(&sink))
    })
}

/// The mean seconds from a record's release to its last ack. Complete latency also has its wait for that release.
fn time_under_way(part: &Part<'_>, spout: &Change<'_, SpoutSnapshot>) -> Option<f64> {
    let pending = (spout.before.pending + spout.now.pending) as f64 / 2.0;
    per(pending * part.window.seconds(), part.all.added(finished))
}

/// The mean time of a write says too little while a backlog grows, so that is counted as above too.
fn time_in_sink(part: &Part<'_>) -> Option<f64> {
    let sink = part.sink().filter(|sink| sink.share(|sink| sink.occupied) >= NOTABLE)?;
    let unanswered = (sink.before.unanswered + sink.now.unanswered) as f64 / 2.0;
    let by_backlog = per(unanswered * part.window.seconds(), part.all.added(finished))?;
    Some(by_backlog.max(part.write_time()?))
}

/// The sink that takes most of those seconds, if any does.
fn slowest_sink(window: Window<'_>, seconds: f64) -> Option<Verdict> {
    let fed = window.parts().filter(|part| !part.plan.inputs.is_empty());
    let times = fed.filter_map(|part| Some((time_in_sink(&part)?, part)));
    let (time, sink) = times.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (time >= MOSTLY * seconds).then(|| slow_sink(&sink))
}

pub fn capped(window: Window<'_>) -> Option<Verdict> {
    let (part, spout) =
        window.spouts().find(|(_, spout)| spout.share(|spout| spout.capped) >= MOSTLY)?;
    let pending = words::counted(spout.now.pending as u64, "unfinished record");
    Some(if 2 * spout.now.behind_key > spout.now.pending {
        let text = format_args!(
            "is held back by a hot key: most of its {pending} wait for an earlier one of their key."
        );
        let advice = "With `ordered: key` a key has one record under way. Use a finer key, or shorten a record's way.";
        Verdict::at(&part, Cause::HotKey, text).advise("ordered", advice)
    } else {
        let text =
            format_args!("is at its limit with {pending}, though no bolt or sink is overloaded.");
        let whose = if part.is_internal() { "the first spout's" } else { "its" };
        let advice = format!(
            "Raise {whose} `max_pending` or `max_pending_bytes`, or have bolts keep tuples for less time."
        );
        Verdict::at(&part, Cause::MaxPending, text).advise("max_pending", advice)
    })
}

pub fn host(window: Window<'_>) -> Option<Verdict> {
    is_saturated(window, window.usage(|usages| Some(usages.engine))).then(|| {
        let text = "The host is the bottleneck: the thread that routes tuples has no CPU to spare.";
        let advice = "Start another host to share the partitions, or have bolts emit fewer tuples.";
        Verdict::plain(Cause::Host, text).advise(None, advice)
    })
}

/// The spout has room, and is given too little.
pub fn starved(window: Window<'_>) -> Option<Verdict> {
    window.spouts().find_map(|(part, spout)| {
        if matches!(part.plan.kind, Kind::Spout(_)) {
            let is_busy = part.tasks().any(|task| is_saturated(window, window.task_usage(task.now.task)));
            let verdict = || Verdict::at(&part, Cause::Cpu, "is the bottleneck: it is CPU-bound.");
            return is_busy.then(|| more_tasks(verdict(), &part, part.usage()));
        }
        let (behind, rate) = (backlog(&part, &spout)?, part.all.rate(finished));
        if spout.share(|spout| spout.starved) < MOSTLY {
            return None;
        }
        let pace = format!("{} with {} to go", words::rate(rate), words::counted(behind, "record"));
        let mut readers = window.now.usages.readers.keys();
        let is_decoding = readers.any(|id| is_saturated(window, window.usage(|usages| usages.readers.get(id).copied())));
        Some(if part.reads_kafka() && !is_decoding {
            let text = format_args!("is waiting for the broker, which delivers {pace}.");
            let advice = "Look at the broker and the network; over a slow link, raise `fetch.max.bytes` in `kafka.properties`.";
            Verdict::at(&part, Cause::Broker, text).advise("kafka.properties", advice)
        } else {
            let text = format_args!("is the bottleneck: it reads and decodes {pace}.");
            if part.is_internal() {
                return Some(Verdict::at(&part, Cause::Reading, text).advise(None, "Start another host."));
            }
            let advice = "Pick fewer `outputs`, skip records early with a `where` on the whole value, or start another host.";
            Verdict::at(&part, Cause::Reading, text).advise("outputs", advice)
        })
    })
}

/// The rules before this one have found nothing slow here, so it is another host, or partitions that none has yet.
pub fn later_stage(window: Window<'_>) -> Option<Verdict> {
    window.hops().find_map(|(writer, hop)| {
        let sink = writer.sink().filter(|sink| sink.before.holds_back || sink.now.holds_back)?;
        let reader = window.part(hop.reader);
        let (all, here) = (sink.now.hop_lag?, lag(reader.spout()?.now).unwrap_or(0));
        let text = format_args!(
            "is {} behind, {} of them on this host, so the stage before it waits.",
            words::counted(all, "record"),
            words::count(here.min(all))
        );
        let advice = "Ask the other hosts for their `status`, or start another. `cluster.max_lag` sets how far a stage may run ahead.";
        Some(Verdict::at(&reader, Cause::LaterStage, text).advise("cluster.max_lag", advice))
    })
}

fn is_saturated(window: Window<'_>, usage: Usage) -> bool {
    window.share(usage.cpu_wanted()) >= SATURATED
}

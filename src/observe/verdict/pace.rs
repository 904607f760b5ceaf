//! Rules for what sets the pace of a topology that works.

use std::time::Duration;

use super::{Cause, Verdict};
use crate::model::{BoltSnapshot, SpoutSnapshot, Whereabouts};
use crate::observe::usage::Usage;
use crate::observe::window::{Change, Part, Window, finished, lag};
use crate::observe::words::{self, percent};
use crate::topology::{Grouping, Kind};

/// The share of the time from which something is the rule, not the exception.
const MOSTLY: f64 = 0.5;
/// The share from which a thread or a task has no time to spare.
const SATURATED: f64 = 0.85;
/// A sink that takes this long is behind, however much more it would accept.
const SLOW_WRITE: Duration = Duration::from_secs(3);
/// Ends are a second old, so less lag than this many seconds of work says nothing.
const LAG_SECONDS: f64 = 2.0;

/// The component that holds others back, and is not held back itself.
pub fn strained(window: Window<'_>) -> Option<Verdict> {
    let strains = window.parts().map(|part| (strain(&part), part));
    let (_, part) =
        strains.filter(|(strain, _)| *strain >= MOSTLY).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(part.bolt().map_or_else(|| slow_sink(&part), |bolt| slow_bolt(&part, &bolt)))
}

fn strain(part: &Part<'_>) -> f64 {
    let full = part.all.share(|all| all.full);
    if let Some(bolt) = part.bolt() {
        let busiest = part.tasks().map(|task| part.busy(&task)).filter(|busy| *busy >= SATURATED);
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
    let (is_cpu, tasks) = (on_cpu >= 0.6, part.all.now.tasks.len());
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
    let waits = percent(1.0 - on_cpu);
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
    let advice = "More tasks will not help. Speed up what it writes to, or write less; if that is only far away, raise the spout's `max_pending`.";
    Verdict::at(part, Cause::Sink, format_args!("is the bottleneck, a slow sink: {how}."))
        .advise("max_pending", advice)
}

/// A sink accepts so much that a spout may reach its limit, or its end, before the sink's queue fills.
pub fn waiting_for_a_sink(window: Window<'_>) -> Option<Verdict> {
    window.spouts().find_map(|(_, spout)| {
        let is_capped = spout.share(|spout| spout.capped) >= MOSTLY;
        let whole = spout.observed(|spout| &spout.complete_latency).mean();
        let is_the_wait = |sink: &Part<'_>| {
            let has_oldest = spout
                .now
                .oldest
                .as_ref()
                .is_some_and(|oldest| oldest.whereabouts == Whereabouts::Writing(sink.id));
            let is_most =
                sink.write_time().zip(whole).is_none_or(|(write, whole)| write >= MOSTLY * whole);
            is_most && (has_oldest || (is_capped && sink.write_time().is_some()))
        };
        window
            .parts()
            .find(|part| part.sink().is_some() && is_the_wait(part))
            .map(|sink| slow_sink(&sink))
    })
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
        let advice = "Raise its `max_pending` or `max_pending_bytes`, or have bolts keep tuples for less time.";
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
        let (behind, rate) = (lag(spout.now)?, part.all.rate(finished));
        let unread = |spout: &SpoutSnapshot| lag(spout).unwrap_or(0).saturating_sub(spout.pending as u64);
        let is_behind = unread(spout.now).min(unread(spout.before)) as f64 > LAG_SECONDS * rate;
        if !is_behind || spout.share(|spout| spout.starved) < MOSTLY {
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
            let advice = "Pick fewer `outputs`, skip records early with a `where` on the whole value, or start another host.";
            Verdict::at(&part, Cause::Reading, text).advise("outputs", advice)
        })
    })
}

fn is_saturated(window: Window<'_>, usage: Usage) -> bool {
    window.share(usage.cpu_wanted()) >= SATURATED
}

//! A run's totals, for programs and for people.

use std::time::Duration;

use polybolt_core::plan::{Kind, Late, Plan};
use polybolt_core::{Quantiles, Totals};
use serde_json::{Value, json};

/// What `--summary` writes.
pub fn summary(plan: &Plan, totals: &[Totals], elapsed: Duration) -> Value {
    let mut summary = json!({"seconds": elapsed.as_millis() as f64 / 1e3, "spouts": {}, "bolts": {}, "sinks": {}});
    for (component, totals) in plan.components.iter().zip(totals) {
        let (group, mut entry) = match component.kind {
            Kind::Source(_) | Kind::Spout(_) => ("spouts", spout(totals)),
            Kind::Bolt(_) | Kind::BuiltIn => ("bolts", bolt(totals)),
            Kind::Sink(_) | Kind::Hop(_) => ("sinks", json!({"written": totals.acked})),
            Kind::DeadLetters(_) => continue,
        };
        if component.state.is_some() {
            entry["late"] = totals.late.into();
        } else if group == "spouts" && plan.exactly_once.is_some() {
            entry["skewed"] = totals.skewed.into();
        }
        summary[group][&component.name] = entry;
    }
    summary
}

/// A line for each spout, and for each bolt that lost something or had late tuples.
pub fn closing_lines<'a>(
    plan: &'a Plan,
    totals: &'a [Totals],
) -> impl Iterator<Item = String> + 'a {
    plan.components.iter().zip(totals).filter_map(|(component, totals)| {
        let name = &component.name;
        let Totals { read, acked, failed, dead, skipped, lost, late, .. } = totals;
        match component.kind {
            Kind::Source(_) | Kind::Spout(_) => {
                Some(format!("{name}: read {read}, acked {acked}, failed {failed}, dead {dead}, skipped {skipped}"))
            }
            _ if *late > 0 => {
                let fate = match component.state.as_ref()?.late {
                    Late::Stream(_) => "sent to the stream `late`",
                    Late::DeadLetters => "made dead letters",
                    Late::Drop => "dropped",
                };
                Some(format!("{name}: late {late}, {fate}; `event_time.lag` allows for disorder"))
            }
            _ => (*lost > 0).then(|| format!("{name}: {lost} untracked tuples were lost in crashes")),
        }
    })
}

fn spout(totals: &Totals) -> Value {
    json!({
        "read": totals.read,
        "acked": totals.acked,
        "failed": totals.failed,
        "dead": totals.dead,
        "skipped": totals.skipped,
        "complete_latency_ms": milliseconds(totals.complete_latency),
        "end_to_end_latency_ms": milliseconds(totals.end_to_end_latency),
    })
}

fn bolt(totals: &Totals) -> Value {
    json!({
        "executed": totals.executed,
        "emitted": totals.emitted,
        "acked": totals.acked,
        "failed": totals.failed,
        "lost": totals.lost,
        "restarts": totals.restarts,
    })
}

fn milliseconds(Quantiles { p50, p99 }: Quantiles) -> Value {
    json!({"p50": p50.as_micros() as f64 / 1e3, "p99": p99.as_micros() as f64 / 1e3})
}

//! The picks that differ from one attempt or batch to the next: `attempt` and `received_at`.

use polybolt_core::plan::Pick;
use polybolt_core::value;

use crate::context::Context;
use crate::dataflow::BatchId;

/// The numbers that replace fields of a record's tuple, by field, if any does.
pub fn stamp<'a>(
    cx: &Context,
    picks: &'a [Pick],
    batch: BatchId,
    charged: u32,
) -> Option<impl Fn(usize) -> Option<u64> + use<'a>> {
    let tally = cx.tallies.get(batch);
    let earlier = u64::from(charged) + tally.map_or(0, |tally| u64::from(tally.earlier_attempts));
    let time_ms = tally.map(|tally| tally.time_ms.unsigned_abs());
    let number = move |field| match picks.get(field) {
        Some(Pick::Attempt) if earlier > 0 => Some(earlier + 1),
        Some(Pick::ReceivedAt) => time_ms,
        _ => None,
    };
    (0..picks.len()).any(|field| number(field).is_some()).then_some(number)
}

/// Copies a tuple, replacing each field for which `number` returns a value.
pub fn with_numbers(tuple: &[u8], number: impl Fn(usize) -> Option<u64>) -> Vec<u8> {
    let mut rewritten = Vec::with_capacity(tuple.len() + 8);
    value::write::list(&mut rewritten, value::fields(tuple).count());
    for (index, field) in value::fields(tuple).enumerate() {
        if let Some(number) = number(index) {
            value::write::uint(&mut rewritten, number);
        } else {
            rewritten.extend_from_slice(field);
        }
    }
    rewritten
}

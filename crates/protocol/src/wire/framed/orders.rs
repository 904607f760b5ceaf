use std::ops::Range;

use polybolt_core::plan::Plan;
use polybolt_core::value::{Head, write};
use polybolt_core::{Batch, Carried, ChildCommand, Delivery, TupleId};

use crate::wire::envelope::{text_entry, uint_entry};
use crate::wire::names;

/// Appends the map of an order's frame, in msgpack.
pub(super) fn compose(plan: &Plan, order: &ChildCommand, takes_values: bool, out: &mut Vec<u8>) {
    match order {
        ChildCommand::Tuples(delivery) => tuples(plan, delivery, &[], takes_values, out),
        ChildCommand::Carrying(delivery, origins) => {
            tuples(plan, delivery, origins, takes_values, out)
        }
        ChildCommand::Tick(id) => {
            op(out, "tick", 1);
            uint_entry(out, "id", *id);
        }
        ChildCommand::Flush => op(out, "flush", 0),
        ChildCommand::Begin(batch, shard) => begin(out, batch, *shard),
        ChildCommand::Complete(id) => {
            op(out, "complete", 1);
            uint_entry(out, "id", *id);
        }
        ChildCommand::Forget => op(out, "forget", 0),
        ChildCommand::Activate => op(out, "activate", 0),
        ChildCommand::Next(count) => {
            op(out, "next", 1);
            uint_entry(out, "count", *count as u64);
        }
        ChildCommand::Settle { acks, fails } => {
            op(out, "settle", 2);
            ranges(out, "acks", acks);
            ranges(out, "fails", fails);
        }
        ChildCommand::Deactivate => op(out, "deactivate", 0),
        ChildCommand::Heartbeat | ChildCommand::TaskIds(_) => {}
    }
}

fn op(out: &mut Vec<u8>, name: &str, more_keys: usize) {
    write::map(out, 1 + more_keys);
    text_entry(out, "op", name);
}

fn tuples(
    plan: &Plan,
    delivery: &Delivery,
    origins: &[Option<Carried>],
    takes_values: bool,
    out: &mut Vec<u8>,
) {
    let Delivery { sender, ids, slices, keys } = delivery;
    let (source, stream) = names(plan, *sender);
    op(out, "tuples", 5 + usize::from(!keys.is_empty()) + usize::from(!origins.is_empty()));
    text_entry(out, "source", source);
    text_entry(out, "stream", stream);
    uint_entry(out, "task", sender.task.0.into());
    uint_entry(out, "id", ids.start);
    let fields = &plan.component(sender.component).outputs[sender.stream.0].fields;
    let is_bare = takes_values && fields.len() == 1;
    write::text(out, if is_bare { "values" } else { "tuples" });
    write::list(out, slices.iter().map(|slice| slice.range.len()).sum());
    for slice in slices {
        if is_bare {
            slice.iter().for_each(|tuple| out.extend_from_slice(only_value(tuple)));
        } else {
            out.extend_from_slice(slice.bytes());
        }
    }
    if !keys.is_empty() {
        write::text(out, "keys");
        write::list(out, keys.len());
        keys.iter().for_each(|&key| write::uint(out, key.into()));
    }
    if !origins.is_empty() {
        write::text(out, "origins");
        write::list(out, origins.len());
        for origin in origins {
            match origin {
                Some(map) => out.extend_from_slice(map),
                None => write::nil(out),
            }
        }
    }
}

#[inline]
fn only_value(mut tuple: &[u8]) -> &[u8] {
    Head::read(&mut tuple).map_or(&[], |_| tuple)
}

fn begin(out: &mut Vec<u8>, batch: &Batch, shard: Option<u32>) {
    op(out, "begin", 1);
    write::text(out, "batch");
    write::map(out, 5 + usize::from(shard.is_some()));
    uint_entry(out, "txid", batch.txid);
    uint_entry(out, "attempt", batch.attempt.into());
    for (key, time) in [("time", batch.time_ms), ("watermark", batch.watermark_ms)] {
        write::text(out, key);
        write::int(out, time);
    }
    text_entry(out, "journal_id", &batch.journal_id);
    if let Some(shard) = shard {
        uint_entry(out, "shard", shard.into());
    }
}

fn ranges(out: &mut Vec<u8>, key: &str, ranges: &[Range<TupleId>]) {
    write::text(out, key);
    write::list(out, ranges.len());
    for range in ranges {
        write::list(out, 2);
        write::uint(out, range.start);
        write::uint(out, range.end - range.start);
    }
}

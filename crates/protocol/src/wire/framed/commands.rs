//! The frames that the host sends.

use std::ops::Range;

use polybolt_core::plan::Plan;
use polybolt_core::value::{Head, write};
use polybolt_core::{Batch, Carried, ChildCommand, Delivery, Ending, Slice, TupleId};
use serde::{Serialize, Serializer};

use crate::wire::envelope::{serialize, text_entry, uint_entry};
use crate::wire::{decimals, names};

/// How a child has agreed to get its tuples.
#[derive(Debug, Clone, Copy)]
pub(super) struct TupleForm {
    /// One-field tuples go as bare values.
    pub bare_values: bool,
    /// A frame that holds a decimal says so, which spares the child a look at each number of the others.
    pub marks_decimals: bool,
}

impl TupleForm {
    /// Whether a frame with these values is to say that it holds a decimal.
    fn marks<'a>(self, values: impl IntoIterator<Item = &'a [u8]>) -> bool {
        self.marks_decimals && values.into_iter().any(decimals::is_in)
    }
}

/// A frame that carries no tuples.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum ControlFrame<'a> {
    Tick {
        id: TupleId,
    },
    Flush,
    Begin {
        batch: BatchFields<'a>,
    },
    Complete {
        id: TupleId,
    },
    Forget,
    Activate,
    Next {
        count: usize,
    },
    Settle {
        #[serde(serialize_with = "first_and_count")]
        acks: &'a [Range<TupleId>],
        #[serde(serialize_with = "first_and_count")]
        fails: &'a [Range<TupleId>],
    },
    Deactivate,
}

/// The `batch` of a `begin` frame. Only a state gets those of a shard.
#[derive(Serialize)]
struct BatchFields<'a> {
    txid: u64,
    attempt: u32,
    time: i64,
    watermark: i64,
    journal_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_written: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    durable: Option<bool>,
    #[serde(rename = "final", skip_serializing_if = "std::ops::Not::not")]
    is_final: bool,
}

impl<'a> BatchFields<'a> {
    fn new(batch: &'a Batch, shard: Option<u32>) -> Self {
        Self {
            txid: batch.txid,
            attempt: batch.attempt,
            time: batch.time_ms,
            watermark: batch.watermark_ms,
            journal_id: &batch.journal_id,
            shard,
            last_written: shard.map(|_| batch.last_written),
            durable: shard.map(|_| batch.is_durable),
            is_final: batch.ending == Ending::Final,
        }
    }
}

fn first_and_count<S: Serializer>(ranges: &[Range<TupleId>], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(ranges.iter().map(|range| (range.start, range.end - range.start)))
}

/// Appends the body of a command's frame, in msgpack.
pub(super) fn compose(plan: &Plan, command: &ChildCommand, form: TupleForm, out: &mut Vec<u8>) {
    match command {
        ChildCommand::Tuples(delivery) => tuples(plan, delivery, &[], form, out),
        ChildCommand::Carrying(delivery, origins) => tuples(plan, delivery, origins, form, out),
        ChildCommand::Turns(Delivery { ids, slices, .. }) => {
            let is_marked = form.marks(slices.iter().map(Slice::bytes));
            write::map(out, 3 + usize::from(is_marked));
            text_entry(out, "op", "turns");
            uint_entry(out, "id", ids.start);
            write::text(out, "turns");
            write::list(out, (ids.end - ids.start) as usize);
            slices.iter().for_each(|slice| out.extend_from_slice(slice.bytes()));
            mark_decimals(is_marked, out);
        }
        ChildCommand::Entries(answer) => {
            let is_marked = form.marks([&answer[..]]);
            write::map(out, 2 + usize::from(is_marked));
            text_entry(out, "op", "entries");
            write::text(out, "answer");
            out.extend_from_slice(answer);
            mark_decimals(is_marked, out);
        }
        ChildCommand::Tick(id) => serialize(out, &ControlFrame::Tick { id: *id }),
        ChildCommand::Flush => serialize(out, &ControlFrame::Flush),
        ChildCommand::Begin(batch, shard) => {
            serialize(out, &ControlFrame::Begin { batch: BatchFields::new(batch, *shard) })
        }
        ChildCommand::Complete(id) => serialize(out, &ControlFrame::Complete { id: *id }),
        ChildCommand::Forget => serialize(out, &ControlFrame::Forget),
        ChildCommand::Activate => serialize(out, &ControlFrame::Activate),
        ChildCommand::Next(count) => serialize(out, &ControlFrame::Next { count: *count }),
        ChildCommand::Settle { acks, fails } => {
            serialize(out, &ControlFrame::Settle { acks, fails })
        }
        ChildCommand::Deactivate => serialize(out, &ControlFrame::Deactivate),
        ChildCommand::Heartbeat | ChildCommand::TaskIds(_) => {}
    }
}

fn tuples(
    plan: &Plan,
    delivery: &Delivery,
    origins: &[Option<Carried>],
    form: TupleForm,
    out: &mut Vec<u8>,
) {
    let Delivery { sender, ids, slices, keys } = delivery;
    let (source, stream) = names(plan, *sender);
    let is_marked = form.marks(slices.iter().map(Slice::bytes));
    let optional = [is_marked, !keys.is_empty(), !origins.is_empty()];
    write::map(out, 6 + optional.into_iter().map(usize::from).sum::<usize>());
    text_entry(out, "op", "tuples");
    text_entry(out, "source", source);
    text_entry(out, "stream", stream);
    uint_entry(out, "task", sender.task.0.into());
    uint_entry(out, "id", ids.start);
    let fields = &plan.component(sender.component).outputs[sender.stream.0].fields;
    let is_bare = form.bare_values && fields.len() == 1;
    write::text(out, if is_bare { "values" } else { "tuples" });
    write::list(out, slices.iter().map(|slice| slice.range.len()).sum());
    for slice in slices {
        if is_bare {
            for tuple in slice.iter() {
                out.extend_from_slice(only_value(tuple));
            }
        } else {
            out.extend_from_slice(slice.bytes());
        }
    }
    mark_decimals(is_marked, out);
    if !keys.is_empty() {
        write::text(out, "keys");
        write::list(out, keys.len());
        for &key in keys {
            write::uint(out, key.into());
        }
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

fn mark_decimals(is_marked: bool, out: &mut Vec<u8>) {
    if is_marked {
        write::text(out, "decimals");
        write::bool(out, true);
    }
}

#[inline]
fn only_value(mut tuple: &[u8]) -> &[u8] {
    Head::read(&mut tuple).map_or(&[], |_| tuple)
}

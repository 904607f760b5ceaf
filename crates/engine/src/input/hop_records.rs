//! Decoding the records that a stage reads from its hop back into tuples.

use std::sync::Arc;

use polybolt_core::plan::{Input, Plan};
use polybolt_core::value::{self, Head, Tuples};
use polybolt_core::{HopError, HopRecord, Sender, StreamId};

use crate::context::{Context, Halt};
use crate::dataflow::{Address, Copies, Span, Tag};
use crate::failure::{FailureCause, FailureKind};

/// If the span comes from a hop's reader, routes the tuples inside its records. Otherwise returns
/// false.
pub fn try_route(cx: &mut Context, span: &Span) -> bool {
    let plan = Arc::clone(&cx.plan);
    let reader = span.sender.component;
    let Some((writer, _)) = plan.hops().find(|(_, hop)| hop.reader == reader) else { return false };
    let inputs = &plan.component(writer).inputs;
    let mut runs: Vec<(usize, Tuples, Vec<Tag>)> = Vec::new();
    for (tuple, tag) in span.iter() {
        let tree = tag.tree;
        let (input, record) = match open(&plan, inputs, tuple) {
            Ok(opened) => opened,
            // The record is sound, so it stays uncommitted for a host that knows its version.
            Err(HopDecodeError::Record(error @ HopError::Version(_))) => {
                cx.ledger.hold(tree, Copies::RUNNING);
                cx.fail_run(Halt::Abort, reader, &format!("a record cannot be read: {error}"));
                continue;
            }
            Err(error) => {
                let task = span.sender.task;
                let error = format!("it cannot be decoded: {error}");
                cx.fail_attempts(
                    &[tree],
                    FailureCause::new(reader, task, error, FailureKind::Reject),
                );
                continue;
            }
        };
        cx.ledger.set_origin(tree, record.origin.map(Into::into));
        let (_, tuples, tags) = match runs.last_mut() {
            Some(run) if run.0 == input => run,
            _ => runs.push_mut((input, Tuples::default(), Vec::new())),
        };
        tuples.push(record.tuple);
        tags.push(tag);
    }
    for (input, tuples, tags) in runs {
        let Input { from: component, stream, .. } = inputs[input];
        let sender = Sender { component, stream, task: plan.component(component).first_task };
        let span = Span::new(sender, span.batch, tuples.into(), tags.into());
        cx.router.route_as((reader, StreamId(input)), &span, Address::default(), &mut cx.ledger);
    }
    true
}

#[derive(Debug, thiserror::Error)]
enum HopDecodeError {
    #[error(transparent)]
    Record(#[from] HopError),
    #[error(
        "it comes from the stream `{1}` of `{0}` with {2} values, which is no input of this stage now"
    )]
    Input(String, String, usize),
}

/// The record, and the index of its input.
fn open<'a>(
    plan: &Plan,
    inputs: &[Input],
    tuple: &'a [u8],
) -> Result<(usize, HopRecord<'a>), HopDecodeError> {
    let record = match Head::read(&mut value::fields(tuple).next().unwrap_or_default()) {
        Ok(Head::Bytes(bytes)) => HopRecord::decode(bytes)?,
        _ => return Err(HopError::Foreign.into()),
    };
    let Ok(Head::List(values)) = Head::read(&mut &*record.tuple) else {
        return Err(HopError::Foreign.into());
    };
    let matches_record = |input: &Input| {
        let from = plan.component(input.from);
        let stream = &from.outputs[input.stream.0];
        from.name == record.component
            && stream.name == record.stream
            && stream.fields.len() == values
    };
    let unknown =
        || HopDecodeError::Input(record.component.to_owned(), record.stream.to_owned(), values);
    Ok((inputs.iter().position(matches_record).ok_or_else(unknown)?, record))
}

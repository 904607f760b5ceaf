//! The classic dialect: Storm's multilang protocol, with the quirks of its real clients.

mod bolt;
mod message;
mod splitter;
mod spout;

pub(super) use self::message::{
    ClassicMessage, EmitBuffers, OfferChoice, holds_message, without_bom,
};
pub(super) use self::splitter::{Piece, Splitter};

use polybolt_core::plan::{Codec, Component, Kind, Plan, Stream};
use polybolt_core::value::write;
use polybolt_core::{Anchors, ChildCommand, ChildMessage, Emit, TupleId, push_id};

use self::bolt::ClassicBolt;
use self::message::Id;
use self::spout::ClassicSpout;
use super::MessageError;
use super::envelope::MessageEncoder;
use super::reader::WireScalar;
use super::run::{BadTuple, RunRoute};

#[derive(Debug)]
enum ClassicRole {
    Bolt(ClassicBolt),
    Spout(ClassicSpout),
}

#[derive(Debug)]
pub(super) struct ClassicSession {
    encoder: MessageEncoder,
    role: ClassicRole,
}

impl ClassicSession {
    pub fn new(
        codec: Codec,
        component: &Component,
        out: &mut Vec<u8>,
        messages: &mut Vec<ChildMessage>,
    ) -> Self {
        let mut encoder = MessageEncoder::new(codec, false);
        let role = if matches!(component.kind, Kind::Spout(_)) {
            messages.push(ChildMessage::Ready);
            ClassicRole::Spout(ClassicSpout::new(codec))
        } else {
            ClassicRole::Bolt(ClassicBolt::new(&mut encoder, out))
        };
        Self { encoder, role }
    }

    pub fn send(
        &mut self,
        plan: &Plan,
        component: &Component,
        command: &ChildCommand,
        out: &mut Vec<u8>,
    ) {
        let encoder = &mut self.encoder;
        if let ChildCommand::TaskIds(tasks) = command {
            // Written by hand, as there may be one of these for every emit.
            encoder.message(out, |out| {
                write::list(out, tasks.len());
                for task in tasks {
                    write::uint(out, task.0.into());
                }
            });
        }
        match (&mut self.role, command) {
            (ClassicRole::Spout(spout), _) => spout.send(command, out),
            (ClassicRole::Bolt(bolt), ChildCommand::Tuples(delivery)) => {
                bolt.tuples(plan, delivery, encoder, out)
            }
            (ClassicRole::Bolt(bolt), ChildCommand::Tick(id)) => {
                let period = if let Kind::Bolt(bolt) = &component.kind { bolt.tick } else { None };
                bolt.tick(*id, period.unwrap_or_default(), encoder, out);
            }
            (ClassicRole::Bolt(bolt), ChildCommand::Heartbeat) => bolt.heartbeat(encoder, out),
            (ClassicRole::Bolt(_), _) => {}
        }
    }

    /// Handles one message. An emit or an ack is merged into the end of `messages` where possible.
    pub fn handle(
        &mut self,
        parsed: ClassicMessage<'_>,
        buffers: &mut EmitBuffers,
        component: &Component,
        out: &mut Vec<u8>,
        messages: &mut Vec<ChildMessage>,
    ) -> Result<(), MessageError> {
        let name = parsed.name.as_text();
        if let ClassicRole::Bolt(bolt) = &mut self.role
            && bolt.is_extra_sync(name, &mut self.encoder, out)
        {
            return Ok(());
        }
        match (&mut self.role, name) {
            (_, Some("emit")) => self.emit(&parsed, buffers, &component.outputs, messages)?,
            (ClassicRole::Spout(spout), Some("sync")) => spout.synced(out, messages),
            (ClassicRole::Bolt(bolt), Some("sync")) => bolt.answered(None, messages),
            (ClassicRole::Bolt(bolt), Some(name @ ("ack" | "fail"))) => {
                match parsed.input(self.encoder.codec) {
                    Id::Tuple(id) if name == "fail" => {
                        messages.push(ChildMessage::Fail(bolt.failure(id)))
                    }
                    Id::Tuple(id) => {
                        bolt.forget_error();
                        ack(id, messages);
                    }
                    Id::Heartbeat(number) => bolt.answered(Some(number), messages),
                    Id::Unknown(id) => messages.push(ChildMessage::ProtocolViolation(format!(
                        "sent `{name}` for the id {id}, which it was never given"
                    ))),
                }
            }
            (role, _) => {
                let is_error = name == Some("error");
                let message = match parsed.into_log_or_metric() {
                    Ok(message) => message,
                    Err(WireScalar::Nil) => {
                        ChildMessage::ProtocolViolation("sent a message with no `command`".into())
                    }
                    Err(name) => ChildMessage::ProtocolViolation(format!(
                        "sent the command {name}, which means nothing here"
                    )),
                };
                if is_error
                    && let ClassicRole::Bolt(bolt) = role
                    && let ChildMessage::Log(_, error) = &message
                {
                    bolt.remember_error(error);
                }
                messages.push(message);
            }
        }
        Ok(())
    }

    fn emit(
        &mut self,
        parsed: &ClassicMessage<'_>,
        buffers: &mut EmitBuffers,
        outputs: &[Stream],
        messages: &mut Vec<ChildMessage>,
    ) -> Result<(), MessageError> {
        let EmitBuffers { run, anchors, unknown_anchor } = buffers;
        let stream = parsed.stream.as_deref().unwrap_or("default");
        let direct = parsed.task;
        let wants_task_ids = !parsed.declines_task_ids && direct.is_none();
        if run.len() == 0 {
            run.end_bad_tuple(0, BadTuple::NotList)?;
        }
        let tracking = match &mut self.role {
            ClassicRole::Spout(spout) => spout
                .emitted(parsed.id, wants_task_ids)
                .map_or(Tracking::Anchored(&[]), Tracking::Root),
            ClassicRole::Bolt(bolt) => {
                bolt.forget_error();
                if let Some(id) = unknown_anchor.take() {
                    messages.push(ChildMessage::ProtocolViolation(format!(
                        "anchored to the id {id}, which it was never given"
                    )));
                }
                Tracking::Anchored(anchors)
            }
        };
        if let Some(last) = tracking.last_run(messages)
            && (last.direct, last.wants_task_ids, wants_task_ids) == (direct, false, false)
            && outputs.get(last.stream.0).is_some_and(|same| same.name == stream && run.fits(same))
            && tracking.join(last)
        {
            last.tuples.push(&run.bytes);
            return Ok(());
        }
        run.deliver(
            RunRoute { stream, anchors: tracking.to_anchors(), direct, wants_task_ids },
            outputs,
            messages,
        )
    }
}

/// How one emitted tuple is tracked.
enum Tracking<'a> {
    Anchored(&'a [TupleId]),
    Root(TupleId),
}

impl Tracking<'_> {
    fn to_anchors(&self) -> Anchors {
        match *self {
            Self::Anchored([]) => Anchors::None,
            Self::Anchored(&[id]) => Anchors::Single(vec![id]),
            Self::Anchored(ids) => Anchors::Several(vec![ids.to_vec()]),
            Self::Root(id) => Anchors::Roots(id),
        }
    }

    /// The last run of emits, even if acks of other tuples follow it: most bolts alternate emits and acks.
    /// Moving an emit ahead of those acks is safe, as it only adds to its tuple tree sooner.
    fn last_run<'m>(&self, messages: &'m mut [ChildMessage]) -> Option<&'m mut Emit> {
        match (messages, self) {
            ([.., ChildMessage::Emit(run)], _) => Some(run),
            ([.., ChildMessage::Emit(run), ChildMessage::Ack(acked)], Self::Anchored([anchor])) => {
                matches!(&acked[..], [ids] if !ids.contains(anchor)).then_some(run)
            }
            _ => None,
        }
    }

    /// Adds this tuple's anchor to `run` if both are tracked in the same way. Returns whether it did.
    fn join(&self, run: &mut Emit) -> bool {
        match (&mut run.anchors, self) {
            (Anchors::None, Self::Anchored([])) | (Anchors::Roots(_), Self::Root(_)) => {}
            (Anchors::Single(ids), Self::Anchored([id])) => ids.push(*id),
            _ => return false,
        }
        true
    }
}

fn ack(id: TupleId, messages: &mut Vec<ChildMessage>) {
    if !matches!(messages.last(), Some(ChildMessage::Ack(_))) {
        messages.push(ChildMessage::Ack(Vec::new()));
    }
    if let Some(ChildMessage::Ack(ranges)) = messages.last_mut() {
        push_id(ranges, id);
    }
}

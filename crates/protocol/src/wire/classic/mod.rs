//! Storm's multilang, as its clients really speak it.

mod bolt;
mod command;
mod splitter;
mod spout;

pub(super) use self::command::{Choice, Command, Payload, holds_message, without_mark};
pub(super) use self::splitter::{Piece, Splitter};

use polybolt_core::plan::{Codec, Component, Kind, Plan, Stream};
use polybolt_core::value::write;
use polybolt_core::{Anchors, ChildCommand, ChildMessage, Emit, TupleId, push_id};

use self::bolt::Bolt;
use self::command::Id;
use self::spout::Spout;
use super::Fault;
use super::envelope::Encoder;
use super::reader::Scalar;
use super::run::{Flaw, Route};

#[derive(Debug)]
enum Role {
    Bolt(Bolt),
    Spout(Spout),
}

#[derive(Debug)]
pub(super) struct Classic {
    encoder: Encoder,
    role: Role,
}

impl Classic {
    pub fn new(
        codec: Codec,
        own: &Component,
        out: &mut Vec<u8>,
        messages: &mut Vec<ChildMessage>,
    ) -> Self {
        let mut encoder = Encoder::new(codec);
        let role = if matches!(own.kind, Kind::Spout(_)) {
            messages.push(ChildMessage::Ready);
            Role::Spout(Spout::new(codec))
        } else {
            Role::Bolt(Bolt::new(&mut encoder, out))
        };
        Self { encoder, role }
    }

    pub fn send(&mut self, plan: &Plan, own: &Component, order: &ChildCommand, out: &mut Vec<u8>) {
        let encoder = &mut self.encoder;
        if let ChildCommand::TaskIds(tasks) = order {
            encoder.message(out, |out| {
                write::list(out, tasks.len());
                tasks.iter().for_each(|task| write::uint(out, task.0.into()));
            });
        }
        match (&mut self.role, order) {
            (Role::Spout(spout), _) => spout.order(order, out),
            (Role::Bolt(bolt), ChildCommand::Tuples(delivery)) => {
                bolt.tuples(plan, delivery, encoder, out)
            }
            (Role::Bolt(bolt), ChildCommand::Tick(id)) => {
                let period = if let Kind::Bolt(bolt) = &own.kind { bolt.tick } else { None };
                bolt.tick(*id, period.unwrap_or_default(), encoder, out);
            }
            (Role::Bolt(bolt), ChildCommand::Heartbeat) => bolt.heartbeat(encoder, out),
            (Role::Bolt(_), _) => {}
        }
    }

    /// Acts on one message. An emit or ack joins the last of `messages` where it can.
    pub fn obey(
        &mut self,
        command: Command<'_>,
        payload: &mut Payload,
        own: &Component,
        out: &mut Vec<u8>,
        messages: &mut Vec<ChildMessage>,
    ) -> Result<(), Fault> {
        let name = command.name.as_text();
        if let Role::Bolt(bolt) = &mut self.role
            && bolt.is_spare(name, &mut self.encoder, out)
        {
            return Ok(());
        }
        match (&mut self.role, name) {
            (_, Some("emit")) => self.emit(&command, payload, &own.outputs, messages)?,
            (Role::Spout(spout), Some("sync")) => spout.synced(out, messages),
            (Role::Bolt(bolt), Some("sync")) => bolt.answered(None, messages),
            (Role::Bolt(bolt), Some(name @ ("ack" | "fail"))) => {
                match command.input(self.encoder.codec) {
                    Id::Tuple(id) if name == "fail" => {
                        messages.push(ChildMessage::Fail(bolt.failure(id)))
                    }
                    Id::Tuple(id) => {
                        bolt.forget_error();
                        ack(id, messages);
                    }
                    Id::Heartbeat(number) => bolt.answered(Some(number), messages),
                    Id::Strange(id) => messages.push(ChildMessage::Slip(format!(
                        "sent `{name}` for the id {id}, which it was never given"
                    ))),
                }
            }
            (role, _) => {
                let is_error = name == Some("error");
                let news = command.into_news().unwrap_or_else(|name| match name {
                    Scalar::Nil => ChildMessage::Slip("sent a message with no `command`".into()),
                    _ => ChildMessage::Slip(format!(
                        "sent the command {name}, which means nothing here"
                    )),
                });
                if let (Role::Bolt(bolt), true, ChildMessage::Log(_, error)) =
                    (role, is_error, &news)
                {
                    bolt.remember_error(error);
                }
                messages.push(news);
            }
        }
        Ok(())
    }

    fn emit(
        &mut self,
        command: &Command<'_>,
        payload: &mut Payload,
        outputs: &[Stream],
        messages: &mut Vec<ChildMessage>,
    ) -> Result<(), Fault> {
        let Payload { run, anchors, strange_anchor } = payload;
        let stream = command.stream.as_deref().unwrap_or("default");
        let direct = command.task;
        let wants_task_ids = !command.declines_task_ids && direct.is_none();
        if run.len() == 0 {
            run.end_flawed(0, Flaw::NotList)?;
        }
        let tracking = match &mut self.role {
            Role::Spout(spout) => {
                spout.emitted(command.id, wants_task_ids).map_or(Tracking::By(&[]), Tracking::Root)
            }
            Role::Bolt(bolt) => {
                bolt.forget_error();
                messages.extend(strange_anchor.take().map(|id| {
                    ChildMessage::Slip(format!("anchored to the id {id}, which it was never given"))
                }));
                Tracking::By(anchors)
            }
        };
        if let Some(last) = tracking.open_run(messages)
            && (last.direct, last.wants_task_ids, wants_task_ids) == (direct, false, false)
            && outputs.get(last.stream.0).is_some_and(|same| same.name == stream && run.suits(same))
            && tracking.join(last)
        {
            last.tuples.push(&run.bytes);
            return Ok(());
        }
        run.deliver(
            Route { stream, anchors: tracking.alone(), direct, wants_task_ids },
            outputs,
            messages,
        )
    }
}

/// How one emitted tuple is tracked.
enum Tracking<'a> {
    By(&'a [TupleId]),
    Root(TupleId),
}

impl Tracking<'_> {
    fn alone(&self) -> Anchors {
        match *self {
            Self::By([]) => Anchors::None,
            Self::By(&[id]) => Anchors::Single(vec![id]),
            Self::By(ids) => Anchors::Several(vec![ids.to_vec()]),
            Self::Root(id) => Anchors::Roots(id),
        }
    }

    /// The last run of emits, even behind acks of other tuples: most bolts emit and ack by turns.
    /// An emit that is heard early only keeps its tree open sooner.
    fn open_run<'m>(&self, messages: &'m mut [ChildMessage]) -> Option<&'m mut Emit> {
        match (messages, self) {
            ([.., ChildMessage::Emit(run)], _) => Some(run),
            ([.., ChildMessage::Emit(run), ChildMessage::Ack(acked)], Self::By([anchor])) => {
                matches!(&acked[..], [ids] if !ids.contains(anchor)).then_some(run)
            }
            _ => None,
        }
    }

    /// Adds it to a run that is tracked in the same way, and says whether it could.
    fn join(&self, run: &mut Emit) -> bool {
        match (&mut run.anchors, self) {
            (Anchors::None, Self::By([])) | (Anchors::Roots(_), Self::Root(_)) => {}
            (Anchors::Single(ids), Self::By([id])) => ids.push(*id),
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

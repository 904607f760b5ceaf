//! Records that are not sent as they were read: those that cannot be decoded, letters that hold a
//! tuple, and those that a journalled batch goes without.

use std::rc::Rc;
use std::sync::Arc;

use polybolt_core::{DeadLetter, Exclusion};

use super::detached::{DetachedRecord, RecordState};
use super::page::Odd;
use super::pages::PageSlot;
use super::{RecordBuffer, letters};
use crate::context::{Context, Halt};
use crate::dataflow::{BatchId, Place, Stamp, Tree};
use crate::failure::{FailureCause, FailureKind};

impl RecordBuffer {
    /// Deals with a record that has no tuple for the spout's stream, or that the journal excludes.
    pub(super) fn send_odd(
        &mut self,
        cx: &mut Context,
        slot: PageSlot,
        batch: BatchId,
        place: Place,
        exclusion: Option<Exclusion>,
    ) {
        let plan = Arc::clone(&cx.plan);
        let odd = self.pages.page(slot.page).odd.get(&slot.index).cloned();
        self.pages
            .send(slot.page, slot.index..slot.index + 1, batch, |_, _| (Tree::UNTRACKED, place));
        let mut record =
            DetachedRecord { state: RecordState::AwaitingKey, ..self.pages.extract(slot) };
        let mut error = None;
        match odd {
            Some(Odd::Undecodable(why)) => error = Some(format!("it cannot be decoded: {why}")),
            Some(Odd::Returned(receiver)) => {
                match letters::open_returned(&plan, &receiver, &record.raw) {
                    Ok((target, opened)) => {
                        (record.target, record.tuple) = (Some(target), opened.tuple.to_vec());
                        let time;
                        (record.carried, time) = letters::without_time(opened.origin);
                        record.stamp = Some(Stamp::at(time.unwrap_or(record.origin.timestamp_ms)));
                    }
                    Err(why) => {
                        let why = format!("{} cannot be sent: {why}", self.name(cx, record.origin));
                        cx.fail_run(Halt::Drain, self.spout, &why);
                        let index = self.detached.insert(record);
                        return self.detached.schedule_retry(index, cx.now);
                    }
                }
            }
            None => {}
        }
        let index = self.detached.insert(record);
        match (exclusion, error) {
            (Some(exclusion), error) => self.exclude_again(cx, index, exclusion, error),
            (None, Some(error)) => {
                let cause =
                    FailureCause::new(self.spout, self.sender.task, error, FailureKind::Reject);
                self.note_failure(cx, index, &Rc::new(cause));
            }
            (None, None) => self.send_detached(cx, &[index]),
        }
    }

    /// Makes the letter of a record that an earlier host gave up. The journal has only the start of
    /// an error, so `whole_error` is preferred.
    fn exclude_again(
        &mut self,
        cx: &mut Context,
        index: usize,
        why: Exclusion,
        whole_error: Option<String>,
    ) {
        let Exclusion { component, error, attempts, .. } = why;
        let is_news = whole_error.is_some() || self.dead_letters.is_none();
        let error = whole_error.unwrap_or(error);
        if is_news {
            cx.totals[self.spout.0].failed += 1;
            let name = self.name(cx, self.detached.get(index).origin);
            FailureCause::new(self.spout, self.sender.task, error.clone(), FailureKind::Reject)
                .log_giving_up(cx, self.spout, &name, attempts);
        }
        self.detached.schedule_retry(index, cx.now);
        let (component, error, failed_at_ms) = (&*component, &*error, cx.now.epoch_ms());
        let why = DeadLetter { component, error, attempts, failed_at_ms, raw: &[], receiver: None };
        self.post_letter(cx, index, why);
    }
}

//! Notices that a topic was deleted and created again.
//!
//! librdkafka goes on in the new topic from its old offset, and says nothing. So a thread asks for the topics' ids, and
//! an answer with the old ids vouches for all that was read before the question.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use polybolt_config::Subscription;
use polybolt_connector::spawn;

use super::Reader;
use crate::bookmarks::{TopicIds, is_other_topic};
use crate::error::{KafkaError, Result};
use crate::member::Member;

const IDLE_PERIOD: Duration = Duration::from_secs(1);
/// While a commit waits for the answer.
const BUSY_PERIOD: Duration = Duration::from_millis(400);
const ANSWER_WAIT: Duration = Duration::from_secs(3);
/// Before a commit that a rebalance or the run's end waits for.
const BRIEF_WAIT: Duration = Duration::from_secs(1);

pub struct TopicWatch {
    questions: Sender<()>,
    /// A request that fails gives no ids. The watchdog reports any outage.
    answers: Receiver<Option<TopicIds>>,
    asked_at: Instant,
    is_asking: bool,
    /// Whether the spout has learnt of ids in another way since it asked, which may be newer than the answer.
    is_overtaken: bool,
}

impl TopicWatch {
    /// Each answer unparks the calling thread.
    ///
    /// It has a client of its own, since a broker answers a connection's requests in turn and fetches must not wait.
    pub fn start(Subscription { kafka, topics, .. }: &Subscription) -> Result<Self> {
        let ((questions, asked), (sender, answers)) = (mpsc::channel(), mpsc::channel());
        let (admin, topics, source) =
            (Member::new(kafka, None)?, topics.clone(), thread::current());
        spawn("kafka topic ids", move || {
            loop {
                let question = asked.recv_timeout(IDLE_PERIOD);
                admin.serve();
                match question {
                    Ok(()) => {
                        sender.send(admin.topic_ids(&topics, ANSWER_WAIT).ok()).ok();
                        source.unpark();
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        })?;
        let asked_at = Instant::now();
        Ok(Self { questions, answers, asked_at, is_asking: false, is_overtaken: false })
    }

    fn ask(&mut self) {
        (self.asked_at, self.is_asking, self.is_overtaken) = (Instant::now(), true, false);
        self.questions.send(()).ok();
    }

    /// The answer to the last question, if it comes in time.
    fn answer(&mut self, wait: Duration) -> Option<Option<TopicIds>> {
        let answer = self.is_asking.then(|| self.answers.recv_timeout(wait).ok())??;
        self.is_asking = false;
        Some(answer)
    }
}

impl Reader {
    /// Takes the watch's answer, and asks again when that is due.
    ///
    /// Commits go on if there is no answer. They name their topic's id, so a later reader is not misled.
    pub(super) fn watch_topics(&mut self) -> Result<()> {
        let Some(watch) = &mut self.topic_watch else { return Ok(()) };
        if let Some(answer) = watch.answer(Duration::ZERO).filter(|_| !watch.is_overtaken) {
            if let Some(ids) = answer {
                self.take_all_topic_ids(&ids)?;
            }
            self.assignment.vouch();
        } else if !watch.is_asking && watch.asked_at.elapsed() >= BUSY_PERIOD {
            let is_awaited = self.spec.journal.is_none() && self.assignment.has_unvouched();
            let is_due = is_awaited || watch.asked_at.elapsed() >= IDLE_PERIOD;
            if is_due && !self.assignment.partitions().is_empty() {
                self.assignment.note_question();
                watch.ask();
            }
        }
        Ok(())
    }

    /// Asks for the ids now, and waits until Kafka answers.
    pub(super) fn check_topics(&mut self) -> Result<TopicIds> {
        let topics = self.spec.subscription.topics.clone();
        let ids = self.retry_request(|member, timeout| member.topic_ids(&topics, timeout))?;
        self.take_all_topic_ids(&ids).map(|()| ids)
    }

    /// Asks for the ids once, if there is something to commit.
    pub(super) fn check_topics_briefly(&mut self) -> Result<()> {
        if self.assignment.uncommitted().is_empty() {
            return Ok(());
        }
        let Some(watch) = &mut self.topic_watch else { return Ok(()) };
        // An earlier question does not cover what has been read since.
        watch.answer(BRIEF_WAIT);
        if watch.is_asking {
            return Ok(());
        }
        watch.ask();
        watch.answer(BRIEF_WAIT).flatten().map_or(Ok(()), |ids| self.take_all_topic_ids(&ids))
    }

    /// A topic that is missing gets no commit, which might arrive after it has been created again.
    fn take_all_topic_ids(&mut self, ids: &TopicIds) -> Result<()> {
        self.member.forget_stored(&self.assignment.hold_missing(ids));
        self.take_topic_ids(ids)
    }

    /// Ends the commits in the topics that have a new id, and applies `on_out_of_range`.
    pub(super) fn take_topic_ids(&mut self, ids: &TopicIds) -> Result<()> {
        if let Some(watch) = &mut self.topic_watch {
            watch.is_overtaken = true;
        }
        self.member.forget_stored(&self.assignment.void_recreated(ids));
        for (topic, known) in &mut self.topic_ids {
            let Some(id) = ids.get(topic).filter(|id| is_other_topic(known, id)) else { continue };
            if !self.spec.subscription.reset_out_of_range {
                return Err(KafkaError::Recreated(topic.clone()));
            }
            known.clone_from(id);
            self.recreated.push(topic.clone());
        }
        Ok(())
    }
}

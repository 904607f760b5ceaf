//! What a start and a takeover do about state: find its topic, open the copy, and bring that up to date.

use std::time::Instant;

use polybolt_config::{StateConfig, Topic};
use polybolt_core::ComponentId;
use polybolt_core::plan::Kind;
use polybolt_store::{LocalCopy, Place};

use super::replica::{Goal, Replica};
use super::{Catalogue, Home, StateKeeper, StateTopic};
use crate::error::{JournalError, KafkaError, Result, StateError, TopicFault};
use crate::journal::contents::Contents;
use crate::journal::limits::Limits;
use crate::journal::{Journal, Purpose, topic};
use crate::retry::Waiter;

impl Journal {
    /// Opens the local copy, if there is state to keep. `stored` is the journal as it is now.
    pub(in crate::journal) fn open_state(&mut self, stored: Option<&Contents>) -> Result<()> {
        let Some(StateConfig { topic, dir }) = self.spec.state.clone() else { return Ok(()) };
        let plan = self.spec.plan.clone();
        // The engine's cache has the other half.
        let memory = plan.exactly_once.clone().unwrap_or_default().state_memory / 2;
        let home = match topic.zip(self.spec.topic.as_ref().map(topic::standby_group)) {
            Some((topic, group)) => {
                let found = self.find_state_topic(&topic, stored)?;
                let replica = Replica::open(found, group, (dir.as_deref(), &plan.name), memory);
                let replica = Box::new(replica.map_err(StateError::from)?);
                Home::Topic {
                    replica,
                    admin: self.admin(&topic.kafka)?,
                    checked_at: Instant::now(),
                }
            }
            None => {
                let opened = LocalCopy::open(&Place::temporary(dir.as_deref(), &plan.name), memory);
                Home::Run(opened.map_err(StateError::from)?.0, self.limits.clone())
            }
        };
        self.state = Some(StateKeeper::new(home));
        Ok(())
    }

    fn find_state_topic(&mut self, topic: &Topic, stored: Option<&Contents>) -> Result<StateTopic> {
        let client = Limits::of_client(&self.spec.cluster().unwrap_or_default());
        let (admin, stored) = (self.admin(&topic.kafka)?, stored.and_then(|it| it.state.as_ref()));
        let find = |timeout| {
            let found = StateTopic::find(&admin, topic, &client, stored, (false, timeout))?;
            found.ok_or_else(|| admin.health().missing(&topic.name))
        };
        self.control.retry_request(admin.health(), find).map_err(StateTopic::explain)
    }

    /// Once every other host is fenced: brings the copy to the journal's last finished batch.
    pub(in crate::journal) fn restore_state(&mut self) -> Result<()> {
        let contents = self.tenure.contents().clone();
        if let (Purpose::Edit, Some(txid)) = (self.spec.purpose, contents.first_pending()) {
            return Err(StateError::Unfinished(txid).into());
        }
        match self.restore_to(&contents, false) {
            // Another host may have taken over since the journal was read.
            Err(KafkaError::State(StateError::Unfit { fault: TopicFault::Ahead(_), .. }))
                if self.read()?.is_some_and(|now| now != contents) =>
            {
                Err(JournalError::Overtaken.into())
            }
            Err(KafkaError::State(StateError::Unfit {
                fault: TopicFault::OtherJournal(other),
                ..
            })) if self.read()?.is_some_and(|now| now.id() == other) => {
                Err(JournalError::Overtaken.into())
            }
            restored => restored,
        }?;
        match &mut self.state {
            Some(state) if self.spec.purpose != Purpose::Edit => {
                Ok(state.catalogue.admit(&self.spec.plan)?)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn restore_to(&mut self, contents: &Contents, may_pass: bool) -> Result<()> {
        let Some(state) = &mut self.state else { return Ok(()) };
        state.rows.clear();
        state.stored = contents.finished();
        let Home::Topic { replica, admin, checked_at } = &mut state.home else { return Ok(()) };
        let StateTopic { topic, id, .. } = &replica.topic;
        state.catalogue = contents.state.clone().unwrap_or_else(|| Catalogue {
            topic: topic.name.clone(),
            topic_id: id.as_deref().map(Into::into),
            ..Catalogue::default()
        });
        let check = |timeout| {
            replica.topic.check_catalogue(&state.catalogue)?;
            replica.topic.check_again(admin, timeout)
        };
        self.control.retry_request(admin.health(), check).map_err(StateTopic::explain)?;
        *checked_at = Instant::now();
        let goal =
            Goal { journal: contents.id(), marker: state.catalogue.marker.as_ref(), may_pass };
        state.next_offset = replica.restore(&goal, admin, &mut self.control)?;
        Ok(())
    }

    /// Each table join that has no state yet, with each spout that feeds its table.
    pub(in crate::journal) fn new_tables(&self) -> Vec<(&str, ComponentId)> {
        let (plan, stored) = (&self.spec.plan, self.tenure.contents().state.as_ref());
        let mut tables = Vec::new();
        for (id, spec) in plan.states().filter(|_| self.spec.topic.is_some()) {
            let join = plan.component(id);
            if let Some((input, _)) = spec.operator.table()
                && stored.is_none_or(|stored| !stored.bolts.contains_key(&join.name))
            {
                let above = plan.upstream_of([join.inputs[input].from]).into_iter();
                let spouts = above.filter(|&id| matches!(plan.component(id).kind, Kind::Source(_)));
                tables.extend(spouts.map(|spout| (join.name.as_str(), spout)));
            }
        }
        tables
    }
}

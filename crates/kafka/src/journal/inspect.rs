//! Checking a journal's topics without changing them, or disturbing the host that uses them.

use std::time::Duration;

use polybolt_config::{Topic, Topology};

use super::contents::Contents;
use super::limits::Limits;
use super::state::StateTopic;
use super::topic;
use crate::background_close::CloseInBackground;
use crate::error::{InternalTopic, Result};
use crate::member::Member;
use crate::probe::retry_briefly;
use crate::settings::overridden;

/// Whether the journal's topic and the state topic are fit for this topology, or could be created.
pub fn probe(topic: &Topic, topology: &Topology) -> Result<()> {
    let kafka = overridden(&topic.kafka, [("allow.auto.create.topics", "false")]);
    let (admin, client) =
        (CloseInBackground::from(Member::new(&kafka, None)?), Limits::of_client(&kafka));
    let attempt = |timeout| {
        let mut stored = peek(&admin, topic, timeout)?;
        if let Some(contents) = &mut stored {
            contents.check_shards(&topology.plan)?;
            contents.check_runnable(&topology.plan, true)?;
        }
        if let Some(topic) = topology.state.as_ref().and_then(|state| state.topic.as_ref()) {
            let catalogue = stored.as_ref().and_then(|contents| contents.state.as_ref());
            let found = StateTopic::find(&admin, topic, &client, catalogue, (true, timeout));
            found.map_err(StateTopic::explain)?;
        }
        Ok(())
    };
    retry_briefly(&admin, |_, timeout| attempt(timeout))
}

/// The journal, if there is one. Otherwise its topic must exist, or be one that could be created.
pub(super) fn peek(admin: &Member, topic: &Topic, timeout: Duration) -> Result<Option<Contents>> {
    if !topic::ensure(admin, InternalTopic::Journal, &topic.name, true, timeout)? {
        return Ok(None);
    }
    Ok(read(admin, topic, &Limits::of_client(&topic.kafka), timeout)?.1)
}

/// Checks that the journal's topic is compacted, and returns its limits and the journal in it.
pub(super) fn read(
    admin: &Member,
    topic: &Topic,
    client: &Limits,
    timeout: Duration,
) -> Result<(Limits, Option<Contents>)> {
    let limits = topic::limits(admin, InternalTopic::Journal, &topic.name, client, timeout)?;
    Ok((limits, topic::read(topic, None, timeout)?))
}

//! Checking a journal's topic without changing it, or disturbing the host that uses it.

use std::time::Duration;

use polybolt_config::Topic;
use polybolt_core::plan::Plan;

use super::limits::Limits;
use super::topic;
use crate::background_close::CloseInBackground;
use crate::error::{JournalError, Result};
use crate::member::Member;
use crate::probe::retry_briefly;
use crate::settings::overridden;

/// Whether the topic is fit for this plan's journal, or could be created.
pub fn probe(topic: &Topic, plan: &Plan) -> Result<()> {
    let kafka = overridden(&topic.kafka, [("allow.auto.create.topics", "false")]);
    let admin = CloseInBackground::from(Member::new(&kafka, None)?);
    let attempt = |timeout| {
        if topic::ensure(&admin, &topic.name, true, timeout)? {
            validate(&admin, topic, &Limits::of_client(&kafka), plan, timeout)?;
        }
        Ok(())
    };
    retry_briefly(&admin, |_, timeout| attempt(timeout))
}

/// Checks that an existing topic is compacted, and that its journal agrees with the plan. Returns the topic's limits.
pub(super) fn validate(
    admin: &Member,
    topic: &Topic,
    client: &Limits,
    plan: &Plan,
    timeout: Duration,
) -> Result<Limits> {
    let limits = client.of_topic(admin, &topic.name, timeout)?;
    if let Some(policy) = limits.policy.clone().filter(|policy| policy != "compact") {
        return Err(JournalError::NotCompacted { topic: topic.name.clone(), policy }.into());
    }
    if let Some(mut contents) = topic::read(topic, None, timeout)? {
        contents.check_shards(plan)?;
    }
    Ok(limits)
}

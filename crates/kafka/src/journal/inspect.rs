//! Checking a journal's topic without changing it, or disturbing the host that uses it.

use std::time::Duration;

use polybolt_config::Topic;
use polybolt_core::plan::Plan;

use super::limits::Limits;
use super::topic;
use crate::aside::Aside;
use crate::error::{JournalError, Result};
use crate::member::Member;
use crate::probe::patiently;
use crate::settings::overridden;

/// Whether the topic is fit for this plan's journal, or could be created.
pub fn probe(topic: &Topic, plan: &Plan) -> Result<()> {
    let kafka = overridden(&topic.kafka, [("allow.auto.create.topics", "false")]);
    let scout = Aside::from(Member::new(&kafka, None)?);
    let trial = |timeout| {
        if topic::provide(&scout, &topic.name, true, timeout)? {
            examine(&scout, topic, &Limits::of_client(&kafka), plan, timeout)?;
        }
        Ok(())
    };
    patiently(&scout, |_, timeout| trial(timeout))
}

/// The limits of a topic that exists, if it is compacted and holds nothing at odds with the plan.
pub(super) fn examine(
    scout: &Member,
    topic: &Topic,
    client: &Limits,
    plan: &Plan,
    timeout: Duration,
) -> Result<Limits> {
    let limits = client.within(scout, &topic.name, timeout)?;
    if let Some(policy) = limits.policy.clone().filter(|policy| policy != "compact") {
        return Err(JournalError::NotCompacted { topic: topic.name.clone(), policy }.into());
    }
    if let Some(mut contents) = topic::read(topic, None, timeout)? {
        contents.admit_states(plan)?;
    }
    Ok(limits)
}

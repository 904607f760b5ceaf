//! Making the state topic, and checking that it is the one which the journal wrote to.

use std::time::Duration;

use polybolt_config::Topic;

use super::Catalogue;
use crate::bookmarks::{TopicId, is_other_topic};
use crate::error::{InternalTopic, KafkaError, Result, StateError};
use crate::journal::limits::Limits;
use crate::journal::topic;
use crate::member::Member;

/// A state topic that exists.
#[derive(Debug, Clone)]
pub struct StateTopic {
    pub topic: Topic,
    pub id: Option<TopicId>,
    pub limits: Limits,
}

impl StateTopic {
    /// Creates the topic, unless the journal has state already. With `validate_only` a missing one gives `None`.
    ///
    /// Once the request has been retried, its error goes through [`explain`](Self::explain).
    pub fn find(
        admin: &Member,
        topic: &Topic,
        client: &Limits,
        stored: Option<&Catalogue>,
        (validate_only, timeout): (bool, Duration),
    ) -> Result<Option<Self>> {
        let describe = || {
            let limits = topic::limits(admin, InternalTopic::State, &topic.name, client, timeout)?;
            Ok(Self { topic: topic.clone(), id: id_of(admin, &topic.name, timeout)?, limits })
        };
        let Some(stored) = stored else {
            let was_there =
                topic::ensure(admin, InternalTopic::State, &topic.name, validate_only, timeout)?;
            let found = (was_there || !validate_only).then(describe).transpose();
            return found.map_err(|error| admin.not_known_yet(error));
        };
        check_name(topic, stored)?;
        let found: Self = describe()?;
        found.check_catalogue(stored)?;
        Ok(Some(found))
    }

    /// Fails unless it is the topic that the journal's state is in.
    pub fn check_catalogue(&self, stored: &Catalogue) -> Result<()> {
        check_name(&self.topic, stored)?;
        self.check_id(&stored.topic_id.as_deref().map(Into::into))
    }

    /// Fails if the topic has been deleted since it was found.
    pub fn check_again(&self, admin: &Member, timeout: Duration) -> Result<()> {
        self.check_id(&id_of(admin, &self.topic.name, timeout)?)
    }

    pub fn explain(error: KafkaError) -> KafkaError {
        match error {
            KafkaError::MissingTopic { topic, .. } => StateError::Missing(topic).into(),
            error => error,
        }
    }

    /// Tells it from any other topic, in a copy's label.
    pub fn origin(&self) -> String {
        format!("{} {}", self.topic.name, self.id.as_deref().unwrap_or(&self.topic.kafka.brokers))
    }

    fn check_id(&self, id: &Option<TopicId>) -> Result<()> {
        if is_other_topic(&self.id, id) {
            return Err(StateError::Recreated(self.topic.name.clone()).into());
        }
        Ok(())
    }
}

fn check_name(topic: &Topic, stored: &Catalogue) -> Result<()> {
    if stored.topic != topic.name {
        let (stored, wanted) = (stored.topic.clone(), topic.name.clone());
        return Err(StateError::Moved { stored, wanted }.into());
    }
    Ok(())
}

fn id_of(admin: &Member, name: &str, timeout: Duration) -> Result<Option<TopicId>> {
    admin.serve();
    let id = admin.topic_ids(&[name.to_owned()], timeout)?.remove(name);
    id.ok_or_else(|| admin.health().missing(name))
}

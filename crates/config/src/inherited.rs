//! The top-level settings that components inherit.

use crate::connectors::Kafka;
use crate::storm::StormConfig;

/// What every component inherits.
pub(super) struct Inherited {
    pub name: String,
    pub kafka: Kafka,
    pub config: StormConfig,
}

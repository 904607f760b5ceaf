//! The components that an adapter provides for the kit to test.

use serde::Deserialize;

/// The kind of component that the program under test must run for a case.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    #[default]
    Bolt,
    Manual,
    Concurrent,
    Batching,
    Spout,
    Aggregator,
    State,
    Keyed,
    Window,
}

impl Subject {
    /// Its name in `POLYBOLT_SUBJECT`, and the ability that an adapter needs for it.
    pub fn name_and_ability(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Bolt => ("bolt", None),
            Self::Manual => ("manual", None),
            Self::Concurrent => ("concurrent", Some("concurrency")),
            Self::Batching => ("batching", Some("batching")),
            Self::Spout => ("spout", Some("spout")),
            Self::Aggregator => ("aggregator", Some("aggregator")),
            Self::State => ("state", Some("state")),
            Self::Keyed => ("keyed", Some("keyed")),
            Self::Window => ("window", Some("window")),
        }
    }

    /// The `kind` that it must report with `ready`.
    pub fn kind(self) -> Option<&'static str> {
        matches!(self, Self::Aggregator | Self::State | Self::Keyed | Self::Window)
            .then(|| self.name_and_ability().0)
    }
}

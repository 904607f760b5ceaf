//! A verdict, and the ways to build one.

use serde::Serialize;

use crate::observe::window::ComponentWindow;

/// The kind of a verdict, for programs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Starting,
    Restoring,
    Standby,
    Ending,
    Paused,
    Failing,
    Crashing,
    Hung,
    Unacked,
    Late,
    Cpu,
    Waiting,
    HotKey,
    RateLimit,
    Sink,
    Broker,
    Reading,
    MaxPending,
    Host,
    LaterStage,
    Idle,
    None,
}

/// What limits a topology now, and what to do about it.
#[derive(Debug, Clone, Serialize)]
pub struct Verdict {
    pub kind: Cause,
    /// The bottleneck.
    pub component: Option<String>,
    /// The key of the topology file that the advice is about.
    pub setting: Option<&'static str>,
    pub text: String,
    pub advice: Option<String>,
}

impl Verdict {
    pub(super) fn plain(kind: Cause, text: impl Into<String>) -> Self {
        Self { kind, component: None, setting: None, text: text.into(), advice: None }
    }

    /// A verdict that blames a component. `text` continues a sentence that starts with its name.
    pub(super) fn at(
        component: &ComponentWindow<'_>,
        kind: Cause,
        text: impl std::fmt::Display,
    ) -> Self {
        let verdict = Self::plain(kind, format!("{} {text}", component.name));
        Self { component: Some(component.name.to_owned()), ..verdict }
    }

    pub(super) fn advise(
        self,
        setting: impl Into<Option<&'static str>>,
        advice: impl Into<String>,
    ) -> Self {
        Self { setting: setting.into(), advice: Some(advice.into()), ..self }
    }
}

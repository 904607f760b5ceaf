//! Whether a topology runs in batches, and what has turned them on.

use polybolt_core::plan::Kind;

use crate::checker::{CheckedMap, Checker, Setting};
use crate::diagnostic::{Diagnostic, Location};
use crate::draft::Draft;
use crate::{Connector, SinkConfig, keys};

const ENABLE_EXACTLY_ONCE: &str = "add `exactly_once: true` at the top of the file";

/// `exactly_once`, when it is on.
pub(super) struct Batching<'n> {
    settings: CheckedMap<'n>,
    /// The sink whose `add` has turned it on, if the topology does not say.
    implied_by: Option<String>,
}

impl<'n> Batching<'n> {
    pub fn settings(&self) -> &CheckedMap<'n> {
        &self.settings
    }

    /// The error for what cannot go with batches. A user who never asked for them is told why they are on.
    pub fn conflict(&self, at: Location, message: &str, suggestion: &str) -> Diagnostic {
        let Some(sink) = &self.implied_by else {
            return Diagnostic::error(at, message).suggest(suggestion);
        };
        Diagnostic::error(at, format!("`add` in {sink} turns `exactly_once` on, but {message}"))
            .suggest(format!(
                "{suggestion}; or write `exactly_once: false` at the top of the file, and `add` \
                 runs at least once: a replay then adds a record twice"
            ))
    }
}

impl Checker<'_> {
    /// Returns `None` if the topology runs at least once, and then reports what has no place in it.
    pub(super) fn batching<'n>(
        &mut self,
        top: &CheckedMap<'n>,
        drafts: &[Draft<'n>],
    ) -> Option<Batching<'n>> {
        if top.get("exactly_once").is_none() {
            if top.explains_absence("exactly_once") {
                return None;
            }
            if let Some(implied) = drafts.iter().find_map(implied_by) {
                return Some(implied);
            }
        }
        let settings = self.optional_feature(top, "exactly_once", &keys::EXACTLY_ONCE);
        if settings.is_none() {
            for draft in drafts {
                self.check_without_batches(draft);
            }
        }
        Some(Batching { settings: settings?, implied_by: None })
    }

    fn check_without_batches(&mut self, draft: &Draft<'_>) {
        match &draft.kind {
            Some(Kind::Bolt(bolt)) if bolt.shards.is_some() => {
                let message = "a state commits batches, which need `exactly_once`";
                self.report.error(draft.place(&["state"]), message, ENABLE_EXACTLY_ONCE);
            }
            Some(Kind::Source(_)) if draft.node.get("event_time").is_some() => {
                let message = "`event_time` has no effect without `exactly_once`";
                self.report.warn(draft.place(&["event_time"]), message, ENABLE_EXACTLY_ONCE);
            }
            _ => {}
        }
    }
}

/// A replay would add a record twice, so a sink that adds asks for batches.
fn implied_by<'n>(sink: &Draft<'n>) -> Option<Batching<'n>> {
    let Some(Connector::Sink(SinkConfig::Sql(sql))) = &sink.connector else { return None };
    let node = sink.node.get("sql")?.get("add").filter(|_| !sql.add.is_empty())?;
    let settings = CheckedMap::without_keys(Setting { key: "add", node }, &keys::EXACTLY_ONCE);
    Some(Batching { settings, implied_by: Some(sink.what()) })
}

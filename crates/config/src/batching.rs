//! Whether a topology runs in batches, and what has turned them on.

use polybolt_core::plan::Kind;

use crate::checker::{CheckedMap, Checker, Setting};
use crate::diagnostic::{Diagnostic, Location};
use crate::draft::Draft;
use crate::state::StateDraft;
use crate::{Connector, SinkConfig, keys};

const ENABLE_EXACTLY_ONCE: &str = "add `exactly_once: true` at the top of the file";

/// `exactly_once`, when it is on.
pub(super) struct Batching<'n> {
    settings: CheckedMap<'n>,
    /// What has turned it on, if the topology does not say.
    implied_by: Option<Cause>,
}

/// A key that turns `exactly_once` on.
struct Cause {
    key: String,
    /// How a message names its component.
    component: String,
}

impl<'n> Batching<'n> {
    pub fn settings(&self) -> &CheckedMap<'n> {
        &self.settings
    }

    /// The error for what cannot go with batches. A user who never asked for them is told why they are on.
    pub fn conflict(&self, at: Location, message: &str, suggestion: &str) -> Diagnostic {
        let Some(Cause { key, component }) = &self.implied_by else {
            return Diagnostic::error(at, message).suggest(suggestion);
        };
        let message = format!("`{key}` in {component} turns `exactly_once` on, but {message}");
        Diagnostic::error(at, message).suggest(match key.as_str() {
            "add" => format!(
                "{suggestion}; or write `exactly_once: false` at the top of the file, and `add` \
                 runs at least once: a replay then adds a record twice"
            ),
            _ => suggestion.to_owned(),
        })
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
            // Bolts come before sinks, so `add` is named only if `exactly_once: false` would be a way out.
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
        if let Some(StateDraft { key, .. }) = draft.stateful {
            let message = format!("`{key}` keeps state in the host, which needs `exactly_once`");
            self.report.error(draft.place(&[key]), message, "remove `exactly_once: false`");
        }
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

/// A replay would count a record twice, so a bolt with state in the host asks for batches, as does a sink that adds.
fn implied_by<'n>(draft: &Draft<'n>) -> Option<Batching<'n>> {
    let (key, parent) = match (&draft.stateful, &draft.connector) {
        (Some(state), _) => (state.key, draft.node),
        (_, Some(Connector::Sink(SinkConfig::Sql(sql)))) if !sql.add.is_empty() => {
            ("add", draft.node.get("sql")?)
        }
        _ => return None,
    };
    let setting = Setting { key, node: parent.get(key)? };
    let settings = CheckedMap::without_keys(setting, &keys::EXACTLY_ONCE);
    Some(Batching {
        settings,
        implied_by: Some(Cause { key: key.into(), component: draft.what() }),
    })
}

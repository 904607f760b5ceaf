//! Where state is kept: the state topic, `state_dir` and `state_memory`.

use polybolt_core::plan::ExactlyOnce;

use crate::checker::{CheckedMap, Checker};
use crate::diagnostic::quote;
use crate::draft::Draft;
use crate::exactly_once::user_of_topic;
use crate::limits::MAX_MEMORY_BYTES;
use crate::{StateConfig, Topic, is_topic_name};

impl Checker<'_> {
    /// Returns `None` if the host keeps no bolt's state.
    pub(crate) fn state_storage(
        &mut self,
        top: &CheckedMap<'_>,
        name: &str,
        drafts: &[Draft<'_>],
        journal: Option<&Topic>,
        batches: Option<&mut ExactlyOnce>,
    ) -> Option<StateConfig> {
        let dir = top.get("state_dir").and_then(|dir| self.path(dir));
        let memory = top.get("state_memory").and_then(|size| self.size(size, MAX_MEMORY_BYTES));
        if drafts.iter().all(|draft| draft.stateful.is_none()) {
            let given = ["state_dir", "state_memory"].into_iter().filter_map(|key| top.get(key));
            for setting in given.filter(|_| !self.report.has_errors()).collect::<Vec<_>>() {
                let message =
                    format!("`{}` has no effect: the host keeps no state here", setting.key);
                self.report.warn(setting.node.key_at, message, "remove it");
            }
            return None;
        }
        let batches = batches?;
        batches.state_memory = memory.unwrap_or(batches.state_memory);
        let topic = journal.map(|journal| self.state_topic(top, name, drafts, journal));
        Some(StateConfig { topic, dir })
    }

    /// Each journal has a state topic of its own, so a new journal begins with no state.
    fn state_topic(
        &mut self,
        top: &CheckedMap<'_>,
        topology: &str,
        drafts: &[Draft<'_>],
        journal: &Topic,
    ) -> Topic {
        let is_default = journal.name == format!("{topology}-journal");
        let name = format!("{}-state", if is_default { topology } else { &journal.name });
        let written = top.node.get("exactly_once").and_then(|it| it.get("topic"));
        let at = written.or(top.node.get("name")).unwrap_or(top.node).at;
        let fault = if let Some(user) = user_of_topic(drafts, &name) {
            Some(format!("is used by {}", user.what()))
        } else if journal.name == topology {
            Some("would be that of the default journal".into())
        } else {
            (!is_default && !is_topic_name(&name)).then(|| "has too long a name".into())
        };
        if let Some(fault) = fault {
            let message = format!("the state topic, {}, {fault}", quote(&name));
            let suggestion =
                "it is named after the journal, so choose another `exactly_once.topic`";
            self.report.error(at, message, suggestion);
        }
        Topic { kafka: journal.kafka.clone(), name }
    }
}

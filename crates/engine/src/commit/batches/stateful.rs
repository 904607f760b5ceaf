//! What lasts from batch to batch for an aggregator, a state, or a bolt whose state the host keeps.

use std::collections::BTreeMap;

use polybolt_core::ComponentId;

use super::layout::{shards_of, stateful_bolts};
use crate::context::{Context, Halt};
use crate::input::{FailurePolicy, RecordBuffer, settings_upstream};
use crate::state::Hosted;

#[derive(Debug)]
pub struct Stateful {
    pub depth: u32,
    /// It is a state if it has shards.
    pub shards: Option<u32>,
    /// Set at each lead, if the host keeps its state.
    pub hosted: Option<Hosted>,
    /// The first spout upstream, which supplies the settings.
    pub spout: ComponentId,
    dead_letters: Option<ComponentId>,
    /// Judges the failures of its shares or turns.
    pub policy: FailurePolicy,
    /// Its results, while the bolts and sinks after it have them.
    pub results: RecordBuffer,
}

impl Stateful {
    pub fn all(cx: &Context) -> BTreeMap<ComponentId, Self> {
        let new = |(bolt, depth)| {
            let (spout, settings) = settings_upstream(&cx.plan, bolt)?;
            let stateful = Self {
                depth,
                shards: shards_of(&cx.plan, bolt),
                hosted: None,
                spout,
                dead_letters: settings.dead_letters,
                policy: FailurePolicy::new(bolt, settings.retry),
                results: RecordBuffer::new(cx, bolt, spout, settings),
            };
            Some((bolt, stateful))
        };
        stateful_bolts(cx).into_iter().filter_map(new).collect()
    }

    /// The sink for the letter of a tuple that the journal excludes. With none, the run fails.
    pub fn letter_sink(&self, cx: &mut Context) -> Option<ComponentId> {
        if self.dead_letters.is_none() {
            let why = "a journalled batch goes without a tuple, and the spout has no `dead_letters` to keep it";
            cx.fail_run(Halt::Abort, self.spout, why);
        }
        self.dead_letters
    }
}

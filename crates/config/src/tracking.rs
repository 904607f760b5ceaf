//! What the host keeps track of for each record of a spout: `ordered` and `carry`.

use polybolt_core::plan::{Kind, Ordered, Pick};

use crate::checker::{CheckedMap, Checker, Setting};
use crate::draft::Draft;

const CARRIED: &[(&str, Pick)] = &[
    ("topic", Pick::Topic),
    ("partition", Pick::Partition),
    ("offset", Pick::Offset),
    ("headers", Pick::Headers),
];

impl Checker<'_> {
    pub(super) fn ordered(&mut self, spout: &CheckedMap<'_>) -> bool {
        let Some(setting) = spout.get("ordered") else { return false };
        if spout.get("file").is_some() {
            let message = "`ordered` has no effect on a file, whose lines have no keys";
            let suggestion = "to keep all lines in order, set `max_pending: 1`";
            self.report.warn(setting.node.key_at, message, suggestion);
        }
        self.choice(setting, &[("key", true)]).unwrap_or_default()
    }

    /// The parts of a record that are carried, each once and with its name.
    pub(super) fn carry(&mut self, spout: &CheckedMap<'_>) -> Vec<(&'static str, Pick)> {
        let written = spout.get("carry").into_iter().flat_map(Setting::each);
        let chosen: Vec<Pick> = written.filter_map(|part| self.choice(part, CARRIED)).collect();
        CARRIED.iter().filter(|(_, pick)| chosen.contains(pick)).cloned().collect()
    }

    /// Warns that `ordered` and `rate_limit` work differently under `exactly_once`.
    pub(super) fn check_tracking_under_exactly_once(&mut self, draft: &Draft<'_>) {
        match &draft.kind {
            Some(Kind::Source(source)) if source.ordered == Ordered::Key => self.report.warn(
                draft.place(&["ordered"]),
                "`ordered` has no effect under `exactly_once`: no record is retried alone, and batches commit in order",
                "remove it, and write through a state or a sink",
            ),
            Some(Kind::Bolt(bolt)) if bolt.pacing.rate_limit.is_some() => self.report.warn(
                draft.place(&["rate_limit"]),
                "under `exactly_once` a batch commits only once all its tuples have passed `rate_limit`, and a replay passes it again",
                "keep `exactly_once.batch_size` to what the limit allows in a few seconds",
            ),
            _ => {}
        }
    }
}

//! `carry`: the parts of a record that go with all its tuples.

use polybolt_core::plan::Pick;

use crate::checker::{CheckedMap, Checker, Setting};

const CARRIED: &[(&str, Pick)] = &[
    ("topic", Pick::Topic),
    ("partition", Pick::Partition),
    ("offset", Pick::Offset),
    ("headers", Pick::Headers),
];

impl Checker<'_> {
    /// The parts of a record that are carried, each once and with its name.
    pub(super) fn carry(&mut self, spout: &CheckedMap<'_>) -> Vec<(&'static str, Pick)> {
        let written = spout.get("carry").into_iter().flat_map(Setting::each);
        let chosen: Vec<Pick> = written.filter_map(|part| self.choice(part, CARRIED)).collect();
        CARRIED.iter().filter(|(_, pick)| chosen.contains(pick)).cloned().collect()
    }
}

//! The spouts that fill the table of a join. It must have every row, and no stale one.

use std::collections::BTreeSet;

use polybolt_core::plan::{Input, Pick};

use crate::checker::Checker;
use crate::draft::Draft;
use crate::{Connector, ReadFrom, SourceConfig, Start};

impl Checker<'_> {
    pub(super) fn check_tables(&mut self, drafts: &mut [Draft<'_>], inputs: &[Vec<Input>]) {
        let (mut tables, mut read_by_others) = (Vec::new(), BTreeSet::new());
        for (reader, inputs) in drafts.iter().zip(inputs) {
            for (position, input) in inputs.iter().enumerate() {
                if reader.table_input() == Some(position) {
                    tables.push(input.from.0);
                } else {
                    read_by_others.insert(input.from.0);
                }
            }
        }
        // What a stateful bolt gives to a table is its own result, and not the rows of a topic.
        let mut feeders = BTreeSet::new();
        while let Some(index) = tables.pop() {
            if drafts[index].stateful.is_none() && feeders.insert(index) {
                tables.extend(inputs[index].iter().map(|input| input.from.0));
            }
        }
        for index in feeders {
            self.check_table_spout(&mut drafts[index], read_by_others.contains(&index));
        }
    }

    fn check_table_spout(&mut self, spout: &mut Draft<'_>, is_read_by_others: bool) {
        let (start_at, where_at) = (spout.place(&["kafka", "start"]), spout.place(&["where"]));
        let Some(Connector::Source(SourceConfig { from: ReadFrom::Kafka(read), decoding })) =
            &mut spout.connector
        else {
            return;
        };
        let from_the_start = "remove `start`, so that a table is read from its beginning";
        match read.start {
            Start::Earliest => {}
            Start::Latest => {
                let message = "this spout fills a join's table, which `start: latest` leaves empty";
                self.report.error(start_at, message, from_the_start);
            }
            Start::Time(_) | Start::Offsets(_) => {
                let message = "this spout fills a join's table, which will lack the earlier rows";
                self.report.warn(start_at, message, from_the_start);
            }
        }
        decoding.deletes_misses =
            decoding.conditions.iter().any(|it| matches!(it.pick, Pick::Value(_) | Pick::Type));
        if decoding.deletes_misses && is_read_by_others {
            let message = "a record that misses this `where` must delete its row from a join's \
                           table, so only tables may read this spout";
            let suggestion = "give the table a spout of its own, or filter after the join";
            self.report.error(where_at, message, suggestion);
        }
    }
}

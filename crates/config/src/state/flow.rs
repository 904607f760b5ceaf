//! What a stateful bolt asks of the components before and after it.

use std::collections::BTreeSet;

use polybolt_core::StreamId;
use polybolt_core::plan::{Grouping, Input, Late, Operator, TableVersion};

use super::LATE;
use crate::checker::Checker;
use crate::draft::{ComponentType, Draft};
use crate::{Connector, FileOrStdio, ReadFrom, SourceConfig};

impl Checker<'_> {
    /// `inputs` has each draft's, and `order` lists the drafts upstream first.
    pub(crate) fn check_states(
        &mut self,
        drafts: &mut [Draft<'_>],
        inputs: &[Vec<Input>],
        order: &[usize],
    ) {
        // An input that has an error may have been meant for a stream of late tuples.
        let is_whole = !self.report.has_errors();
        let mut spouts = vec![BTreeSet::new(); drafts.len()];
        for &index in order {
            let above = inputs[index].iter().flat_map(|input| &spouts[input.from.0]).copied();
            let own = (drafts[index].component_type == ComponentType::Spout).then_some(index);
            spouts[index] = above.chain(own).collect();
            if drafts[index].state.is_some() {
                self.check_subscribers(drafts, index, inputs);
                let spouts = Vec::from_iter(spouts[index].iter().map(|&spout| &drafts[spout]));
                self.check_times(&drafts[index], &spouts);
                if let Some(first) = spouts.first().filter(|_| is_whole) {
                    self.check_place_for_late(&drafts[index], first);
                }
            }
        }
        self.check_tables(drafts, inputs);
        self.check_updates(drafts, inputs, order);
    }

    /// Also sends late tuples to their stream, if anything reads it.
    fn check_subscribers(&mut self, drafts: &mut [Draft<'_>], index: usize, inputs: &[Vec<Input>]) {
        let bolt = &drafts[index];
        let (late, mut is_read) = (late_stream_of(bolt), false);
        for (reader, inputs) in drafts.iter().zip(inputs) {
            for input in inputs.iter().filter(|input| input.from.0 == index) {
                is_read |= Some(input.stream) == late;
                if input.grouping == Grouping::Direct {
                    let message = format!("{} cannot name a task, as `direct` needs", bolt.what());
                    self.report.error(
                        reader.place(&["inputs"]),
                        message,
                        "choose another grouping",
                    );
                }
            }
        }
        let Some(stream) = late.filter(|_| is_read) else { return };
        if let Some(drop) = bolt.stateful.as_ref().and_then(|it| it.drops_late) {
            let message = "`late: drop` has no effect: the stream `late` has a subscriber";
            self.report.warn(drop.node.key_at, message, "remove one of them");
        }
        if let Some(state) = &mut drafts[index].state {
            state.late = Late::Stream(stream);
        }
    }

    /// `first` is the first spout upstream, whose dead letters the bolt uses.
    fn check_place_for_late(&mut self, bolt: &Draft<'_>, first: &Draft<'_>) {
        let Some(state) = &bolt.state else { return };
        if matches!(state.operator, Operator::Window(..) | Operator::WindowBolt(_))
            && state.late == Late::DeadLetters
            && first.dead_letters.is_none()
        {
            let message = format!("{} has no place for tuples that come late", bolt.what());
            let suggestion = format!(
                "give {} `dead_letters`, read this bolt's stream `late`, or add `late: drop`",
                first.what()
            );
            self.report.error(bolt.place(&["window"]), message, suggestion);
        }
    }

    fn check_times(&mut self, bolt: &Draft<'_>, spouts: &[&Draft<'_>]) {
        let Some(state) = &bolt.state else { return };
        let is_as_of = matches!(state.operator.table(), Some((_, TableVersion::AsOf)));
        if state.operator.has_late_tuples() || is_as_of {
            for spout in spouts.iter().filter(|it| has_no_times(it)) {
                let message =
                    "a file's lines have no timestamps, so their event time is when they are read";
                let suggestion = "add `event_time: {field: value.FIELD}`";
                self.report.warn(spout.place(&["file"]), message, suggestion);
            }
        }
    }
}

/// The stream on which the host sends a bolt's late tuples.
pub(super) fn late_stream_of(bolt: &Draft<'_>) -> Option<StreamId> {
    bolt.state.as_ref().filter(|state| state.operator.has_late_tuples())?;
    bolt.outputs.as_ref()?.iter().position(|stream| stream.name == LATE).map(StreamId)
}

/// Standard input may be live, and then the time of reading will do.
fn has_no_times(spout: &Draft<'_>) -> bool {
    let is_file = matches!(
        spout.connector,
        Some(Connector::Source(SourceConfig { from: ReadFrom::File(FileOrStdio::Path(_)), .. }))
    );
    is_file && spout.node.get("event_time").and_then(|it| it.get("field")).is_none()
}

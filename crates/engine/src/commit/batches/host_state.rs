//! The state that the host keeps, from one lead to the next.

use std::collections::BTreeMap;

use polybolt_core::plan::Operator;
use polybolt_core::state::{Restored, Restoring};
use polybolt_core::{ComponentId, Level, LogCategory, Txid, counted};

use super::stateful::Stateful;
use crate::context::{Context, Halt};
use crate::input::FailurePolicy;
use crate::state::{Hosted, Table};

#[derive(Debug, Default)]
pub struct HostState {
    pub table: Option<Table>,
    pub restoring: Option<Restoring>,
}

impl HostState {
    pub fn note_stored(&mut self, txid: Txid) {
        self.table.iter_mut().for_each(|table| table.note_stored(txid));
    }

    /// The local copy, for a lead that begins again after this batch. There is none until it has that batch.
    pub fn as_of(&self, finished: Txid) -> Option<Option<Restored>> {
        match &self.table {
            Some(table) => (table.stored() >= finished).then(|| Some(table.restored().clone())),
            None => Some(None),
        }
    }

    /// Begins a lead. All that earlier batches have written and not committed is forgotten.
    pub fn open(
        &mut self,
        cx: &mut Context,
        stateful: &mut BTreeMap<ComponentId, Stateful>,
        (restored, finished): (Option<Restored>, Txid),
        is_redrive: bool,
    ) {
        let plan = std::sync::Arc::clone(&cx.plan);
        let memory = plan.exactly_once.as_ref().map_or(0, |settings| settings.state_memory / 2);
        self.table = restored.map(|restored| Table::new(restored, finished, memory));
        for (bolt, spec) in plan.states() {
            let id = self
                .table
                .as_ref()
                .and_then(|table| table.restored().ids.get(cx.name(bolt)).copied());
            match (&mut self.table, id, stateful.get_mut(&bolt)) {
                (Some(table), Some(id), Some(stateful)) => {
                    stateful.policy = FailurePolicy::new(bolt, stateful.policy.retry());
                    stateful.hosted = Some(Hosted::open(&plan, bolt, spec, table, id, is_redrive))
                }
                _ => cx.fail_run(Halt::Abort, bolt, "the journal has no state for it"),
            }
        }
        let mut all = stateful.values().filter_map(|it| it.hosted.as_ref());
        if all.all(|hosted| hosted.snapshot().bytes == 0) {
            self.table.iter_mut().for_each(Table::note_empty);
        }
    }
}

/// Says what a run that has read all its input leaves for the next.
pub fn report_open(cx: &mut Context, stateful: &BTreeMap<ComponentId, Stateful>) {
    for (&bolt, stateful) in stateful {
        if let Some(open @ 1..) = stateful.hosted.as_ref().map(|hosted| hosted.snapshot().open) {
            let what = match cx.plan.component(bolt).state.as_ref().map(|state| &state.operator) {
                Some(Operator::Window(..) | Operator::WindowBolt(_)) => {
                    counted(open as usize, "window")
                }
                Some(Operator::Keyed { .. }) => format!("{open} of its timers and tuples"),
                _ => counted(open as usize, "tuple"),
            };
            let text = format!(
                "leaves {what} open for the next run, as the watermark has not passed them; `--flush` closes them for good"
            );
            cx.log(Level::Info, LogCategory::Lifecycle, bolt, None, text);
        }
    }
}

//! Taking a tombstone straight to each table that it would reach through bolts, which may emit nothing for it.

use polybolt_core::ComponentId;
use polybolt_core::plan::Plan;

use super::stage::Row;
use super::staging::{StageId, Staging};
use crate::dataflow::{Order, Place, Stamp};

#[derive(Debug)]
pub struct Tombstones {
    /// What is upstream of a table's input, with the join and the index of that input.
    routes: Vec<(ComponentId, ComponentId, u32)>,
}

impl Tombstones {
    pub fn new(plan: &Plan) -> Self {
        let mut routes = Vec::new();
        for (join, spec) in plan.states() {
            let Some((input, _)) = spec.operator.table() else { continue };
            let from = plan.component(join).inputs[input].from;
            let above = plan.upstream_of([from]).into_iter().filter(|&it| it != from);
            routes.extend(above.map(|spout| (spout, join, input as u32)));
        }
        Self { routes }
    }

    /// Stages an empty tuple for each tombstone among neighbouring records, the first of which has this place.
    pub fn stage(&self, staging: &mut Staging, spout: ComponentId, first: Place, stamps: &[Stamp]) {
        for &(_, join, input) in self.routes.iter().filter(|route| route.0 == spout) {
            for (place, &stamp) in (first..).zip(stamps).filter(|it| it.1.is_tombstone()) {
                let (order, stamp) = (Order::at(place), Some(stamp));
                let row = Row { order, attempt: 0, input, stamp, tuple: &[], origin: &[] };
                staging.stage(StageId::Input(join)).add(0, row);
            }
        }
    }
}

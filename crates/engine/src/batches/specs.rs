//! Look-ups in the plan.

use polybolt_core::ComponentId;
use polybolt_core::plan::{Kind, Plan, SourceSpec};

pub fn settings_of(plan: &Plan, spout: ComponentId) -> Option<&SourceSpec> {
    if let Kind::Source(settings) = &plan.component(spout).kind { Some(settings) } else { None }
}

pub fn shards_of(plan: &Plan, bolt: ComponentId) -> Option<u32> {
    if let Kind::Bolt(settings) = &plan.component(bolt).kind { settings.shards } else { None }
}

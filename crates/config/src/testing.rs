//! Topologies for other crates' tests.
#![allow(clippy::panic, clippy::unwrap_used, reason = "only tests call these")]

use std::io;
use std::path::Path;
use std::sync::Arc;

use polybolt_core::ComponentId;

use crate::{Environment, Topology, parse};

/// A machine with no variables and no files.
pub struct Nothing;

impl Environment for Nothing {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn file(&self, _: &Path) -> io::Result<String> {
        Err(io::ErrorKind::NotFound.into())
    }
}

/// Checks a topology that is given without its name.
pub fn topology(yaml: &str, folder: &Path) -> Arc<Topology> {
    let parsed = parse(&format!("name: test\n{yaml}"), folder, &Nothing);
    Arc::new(parsed.topology.unwrap_or_else(|| panic!("{:?}", parsed.diagnostics)))
}

/// The id of the component with this name.
pub fn id_of(topology: &Topology, name: &str) -> ComponentId {
    topology.plan.iter().find(|(_, component)| component.name == name).unwrap().0
}

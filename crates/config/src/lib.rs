//! Text in, a checked [`Topology`] out. Only [`import`] does I/O.
//!
//! The text becomes a tree that knows its places ([`yaml`]), variables are replaced in its strings, each component is
//! read into a draft, and the drafts are joined into a graph. A step that finds a fault reports it and goes on with a
//! default, so that one reading shows every error.

mod batches;
mod checker;
mod component;
mod conditions;
mod conflicts;
mod connectors;
mod debugging;
mod diagnostic;
mod diagram;
mod document;
mod fingerprint;
mod formats;
mod graph;
mod hosts;
pub mod import;
mod inputs;
mod json_schema;
mod kafka;
mod keys;
pub mod limits;
mod oauth;
mod pacing;
mod picks;
mod process;
mod program;
mod registry;
mod report;
mod schemas;
mod secrets;
mod sink;
mod spout;
mod sql;
mod stages;
mod storm;
mod substitute;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod topology;
mod tracking;
mod units;
pub mod yaml;

use std::path::Path;

pub use connectors::*;
pub use diagnostic::{Diagnostic, Place, Severity};
pub use diagram::mermaid;
pub use fingerprint::Fingerprint;
pub use hosts::Cluster;
pub use json_schema::json_schema;
pub use kafka::{is_topic_name, refused_property};
pub use limits::MAX_FILE_BYTES;
pub use program::*;
pub use secrets::{is_secret_name, secrets_within};
pub use sql::*;
pub use topology::{Endpoint, Topology};
pub use units::{TimeError, parse_time};

/// What `${…}` may read.
pub trait Outside {
    /// An environment variable.
    fn variable(&self, name: &str) -> Option<String>;

    /// A file's text. Reading may stop after one byte more than [`MAX_FILE_BYTES`].
    fn file(&self, path: &Path) -> std::io::Result<String>;
}

/// The outcome of [`parse`].
#[derive(Debug)]
pub struct Parsed {
    /// The topology, unless there is an error among the diagnostics.
    pub topology: Option<Topology>,
    /// Errors and warnings, in the file's order.
    pub diagnostics: Vec<Diagnostic>,
}

/// Checks a topology file. `folder` is the absolute path of the folder that holds it.
pub fn parse(text: &str, folder: &Path, outside: &dyn Outside) -> Parsed {
    let mut checker = checker::Checker { report: report::Report::default(), folder, outside };
    let mut secrets = secrets::Secrets::default();
    let root = yaml::build(text, &mut checker.report);
    let topology = root.and_then(|root| check_tree(root, &mut checker, &mut secrets));
    let secrets = secrets.into_list();
    let failed = checker.report.has_errors();
    let diagnostics = checker.report.finish(text, &secrets);
    let topology = topology.filter(|_| !failed).map(|topology| Topology { secrets, ..topology });
    Parsed { topology, diagnostics }
}

fn check_tree(
    mut root: yaml::Node,
    checker: &mut checker::Checker<'_>,
    secrets: &mut secrets::Secrets,
) -> Option<Topology> {
    substitute::substitute(&mut root, checker.outside, checker, secrets);
    secrets.gather(&root);
    checker.document(&root)
}

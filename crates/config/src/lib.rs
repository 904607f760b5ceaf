//! Turns a topology's text into a checked [`Topology`]. Only [`import`] and [`read_text`] do I/O.
//!
//! 1. The text becomes a tree whose nodes know their lines and columns ([`yaml`]).
//! 2. Variables are substituted in its strings.
//! 3. Each component is read into a draft. The table in `keys` says which keys it may have.
//! 4. The drafts are joined into a graph.
//!
//! A step that finds an error reports it and goes on with a default, so that one run shows every error.

mod batching;
mod carry;
mod checker;
mod cluster;
mod component;
mod conditions;
mod conflicts;
mod connectors;
mod debugging;
mod diagnostic;
mod diagram;
mod document;
mod draft;
mod environment;
mod exactly_once;
mod fingerprint;
mod formats;
mod graph;
mod headers;
pub mod import;
mod inherited;
mod inputs;
mod json_schema;
mod kafka;
mod keys;
pub mod limits;
mod oauth;
mod order;
mod pacing;
mod parse;
mod picks;
mod process;
mod program;
mod read;
mod registry;
mod relays;
mod report;
mod schemas;
mod secret_values;
mod secrets;
mod sink;
mod spout;
mod sql;
mod stages;
mod state;
mod storm;
mod substitute;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod topology;
mod units;
pub mod yaml;

pub use connectors::*;
pub use diagnostic::{Diagnostic, Location, Severity};
pub use diagram::mermaid;
pub use environment::Environment;
pub use fingerprint::Fingerprint;
pub use json_schema::json_schema;
pub use kafka::{is_topic_name, refused_property};
pub use limits::MAX_FILE_BYTES;
pub use parse::{Parsed, parse};
pub use program::*;
pub use read::read_text;
pub use secrets::{is_secret_name, secrets_within};
pub use sql::*;
pub use state::operator_in_words;
pub use topology::{Cluster, Endpoint, StateConfig, Topology};
pub use units::{TimeError, parse_time};

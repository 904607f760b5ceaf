//! The observe.

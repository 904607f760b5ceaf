//! State in the host: its rows, the built-in bolts, and the turns of keyed bolts.
//!
//! A batch passes a bolt key by key. Each key has a head row, and may have more rows under it. The agenda says which
//! keys have something due although they have no tuple. `docs/state-storage.md` has the rows' formats.

mod agenda;
mod aggregates;
mod ahead;
mod arrivals;
mod cache;
mod encoding;
mod head;
mod hosted;
pub mod inspect;
mod operators;
mod output;
mod panes;
mod pass;
mod rejection;
mod rows;
mod scope;
mod table;
mod timeline;
mod turns;

pub(crate) use self::arrivals::Arrival;
pub(crate) use self::hosted::Hosted;
pub(crate) use self::output::Output;
pub(crate) use self::pass::Pass;
pub(crate) use self::table::Table;
pub(crate) use self::turns::{Answer, Answers, Exclusions, Judge};

//! How tuples move: their tags, the ledger of their trees, the queues, and the router.

mod bisect;
mod in_flight;
mod ledger;
mod order;
mod queue;
mod router;
mod sequencer;
mod sharing;
mod stamp;
mod tally;

pub use self::bisect::{BisectHint, BisectHints};
pub use self::in_flight::InFlight;
pub use self::ledger::{Copies, Ledger, Outcome, Tree, TreeRoot};
pub use self::order::{FIRST_SHARE_PLACE, Order, Place};
pub use self::queue::{Load, Span, SpanQueue, Tag};
pub use self::router::{Address, Intake, Router, Target};
pub use self::sequencer::Sequencer;
pub use self::sharing::{SHARED_WITH_FAILED, apart, blame, has_ticks, spread};
pub use self::stamp::Stamp;
pub use self::tally::{BatchId, GivenUp, Tallies, Tally};

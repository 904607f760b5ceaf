//! A scenario in a few lines, for whoever debugs it.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::{Chances, Node, Scenario};
use crate::tuple::DERIVED;

/// Writes these fields as ` name=value`.
macro_rules! fields {
    ($f:expr, $of:expr, $($name:ident),+) => {
        $(write!($f, " {}={:?}", stringify!($name), $of.$name)?;)+
    };
}

impl Display for Scenario {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.guarantee)?;
        fields!(f, self, seed, hosts, cluster, max_lag, batch_size, staging_bytes, operator);
        write!(f, "\n  records:")?;
        fields!(f, self, input, records, partitions, keys, arrival, skipped, undecodable, flood);
        write!(f, "\n   ")?;
        fields!(f, self, ordered, carry, attempts, breaker, max_pending, state_memory);
        for (index, node) in self.nodes.iter().enumerate().skip(1) {
            write!(f, "\n  {}: {node}", self.name(index))?;
        }
        if self.chances != Chances::default() {
            write!(f, "\n  {:?}", self.chances)?;
        }
        if !self.broken_replacements.is_empty() {
            write!(f, "\n  replacements die in {:?}", self.broken_replacements)?;
        }
        let mut faults = self.faults.clone();
        faults.sort_by_key(|&(at, _)| at);
        write!(f, "\n  faults: {faults:?}")
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} from {:?}", self.role, self.inputs)?;
        if self.is_sink() {
            fields!(f, self, has_key);
        } else {
            fields!(f, self, parallelism, fan_out, per_tuple, per_tick, auto, rate_limit);
        }
        if !self.outage.is_empty() {
            fields!(f, self, outage, outage_is_transient);
        }
        let mut flaws: BTreeMap<_, Vec<u64>> = BTreeMap::new();
        for (&subject, flaw) in &self.flaws {
            flaws.entry(flaw).or_default().push(subject);
        }
        for (flaw, subjects) in flaws {
            write!(f, "\n      {flaw:?}:")?;
            for run in subjects.chunk_by(|one, next| one + 1 == *next) {
                let of = if run[0] >= DERIVED { "derived of key " } else { "" };
                match run {
                    [first, .., last] => write!(f, " {of}{}-{}", first % DERIVED, last % DERIVED)?,
                    _ => write!(f, " {of}{}", run[0] % DERIVED)?,
                }
            }
        }
        Ok(())
    }
}

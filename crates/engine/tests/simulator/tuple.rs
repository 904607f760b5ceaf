//! The tuples of the simulation. Each says where it comes from, so that any can be judged alone.

use std::fmt;

use polybolt_core::Txid;
use polybolt_core::value::{self, write};

/// `noise` is there so that the order of tuples' bytes is not the order of their emits.
pub const FIELDS: [&str; 8] =
    ["record", "key", "noise", "path", "sum", "place", "epoch", "attempt"];
pub const RECORD_FIELD: usize = 0;
pub const KEY_FIELD: usize = 1;
pub const NOISE_FIELD: usize = 2;
/// In place of a record, what an aggregator or a state emits has this plus its batch's txid.
pub const DERIVED: u64 = 1 << 32;
/// The most steps in a path. Each is four bits for a bolt and eight for the index of its emit.
pub const MAX_STEPS: u32 = 5;
const STEP_BITS: u32 = 12;

/// All of a tuple that does not depend on timing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub record: u64,
    pub key: u64,
    /// The emits that led to it, the first in the highest bits.
    pub path: u64,
    /// For a derived tuple, a digest of all that went into it.
    pub sum: u64,
}

impl Identity {
    pub fn derived(txid: Txid, key: u64, sum: u64) -> Self {
        Self { record: DERIVED + txid, key, path: 0, sum }
    }

    pub fn is_derived(self) -> bool {
        self.record >= DERIVED
    }

    /// Shared by all tuples whose failures may count against the same `attempts`.
    pub fn account(self) -> (u64, u64) {
        (self.record, self.key)
    }

    /// What the bolt `node` makes of it with its emit number `index`.
    pub fn step(self, node: usize, index: u64) -> Self {
        let free = self.steps().count() as u32;
        assert!(free < MAX_STEPS && node < 16 && index < 256, "a path cannot hold this step");
        let step = (node as u64) << 8 | index;
        Self { path: self.path | step << (STEP_BITS * (MAX_STEPS - 1 - free)), ..self }
    }

    /// Each bolt on its way, with the index of the emit.
    pub fn steps(self) -> impl Iterator<Item = (usize, u64)> {
        let steps = (0..MAX_STEPS).rev().map(move |at| self.path >> (STEP_BITS * at) & 0xfff);
        steps.take_while(|&step| step != 0).map(|step| ((step >> 8) as usize, step & 0xff))
    }

    /// Whether both stem from one call of a handler, and this one from the earlier emit. Tuples
    /// that part at a fork of the graph may come in either order.
    pub fn is_emitted_before(self, other: Self) -> bool {
        let parting = self.steps().zip(other.steps()).find(|(own, other)| own != other);
        Self { path: 0, ..self } == Self { path: 0, ..other }
            && parting.is_some_and(|(own, other)| own.0 == other.0 && own.1 < other.1)
    }

    pub fn digest(self) -> u64 {
        [self.record, self.key, self.path, self.sum].into_iter().fold(0, mix)
    }
}

/// As `r7/1.0/3.2`: record 7, then the first emit of node 1, then the third of node 3.
impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.record.checked_sub(DERIVED) {
            Some(txid) => write!(f, "tx{txid}k{}#{:x}", self.key, self.sum & 0xfff)?,
            None => write!(f, "r{}", self.record)?,
        }
        self.steps().try_for_each(|(node, index)| write!(f, "/{node}.{index}"))
    }
}

/// The record by which a tuple is ordered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Place {
    /// Each emit on its way had one anchor.
    #[default]
    Own,
    /// That of its latest anchor.
    With(u64),
    /// None of its anchors is later than all others.
    Unknown,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Tuple {
    pub id: Identity,
    pub place: Place,
    /// The assignments under which it was read, so it changes at a host's crash or a rebalance.
    /// It is 0 under `exactly_once`, where a replay must give the same tuples.
    pub epoch: u64,
    /// The spout's pick `attempt`; always 1 under `exactly_once`.
    pub attempt: u64,
}

impl Tuple {
    pub fn new(id: Identity) -> Self {
        Self { id, attempt: 1, ..Self::default() }
    }

    pub fn ordered_by(self) -> Option<u64> {
        match self.place {
            Place::Own => Some(self.id.record),
            Place::With(record) => Some(record),
            Place::Unknown => None,
        }
    }

    pub fn encode(self) -> Vec<u8> {
        self.encode_padded(0)
    }

    /// Any padding takes the place of `noise`.
    pub fn encode_padded(self, padding: usize) -> Vec<u8> {
        let Identity { record, key, path, sum } = self.id;
        let place = match self.place {
            Place::Own => 0,
            Place::Unknown => 1,
            Place::With(record) => record + 2,
        };
        let noise = self.id.digest() % 101;
        let mut bytes = Vec::with_capacity(48 + padding);
        write::list(&mut bytes, FIELDS.len());
        let numbers = [record, key, noise, path, sum, place, self.epoch, self.attempt];
        for (field, number) in numbers.into_iter().enumerate() {
            if field == NOISE_FIELD && padding > 0 {
                write::bytes(&mut bytes, &vec![0; padding]);
            } else {
                write::uint(&mut bytes, number);
            }
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let [record, key, _, path, sum, place, epoch, attempt] = numbers(bytes);
        let place = match place {
            0 => Place::Own,
            1 => Place::Unknown,
            other => Place::With(other - 2),
        };
        Self { id: Identity { record, key, path, sum }, place, epoch, attempt }
    }
}

impl fmt::Debug for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)?;
        match self.place {
            Place::Own => Ok(()),
            Place::With(record) => write!(f, "@r{record}"),
            Place::Unknown => f.write_str("@?"),
        }
    }
}

/// The values of an encoded tuple. Padding reads as 0.
pub fn numbers(bytes: &[u8]) -> [u64; FIELDS.len()] {
    let mut fields = value::fields(bytes);
    FIELDS.map(|_| rmp::decode::read_int(&mut fields.next().expect("a field")).unwrap_or(0))
}

/// A hash of both, below 2^32.
pub fn mix(one: u64, other: u64) -> u64 {
    let spread = (one.rotate_left(29) ^ other).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (spread ^ spread >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
}

//! An exact count of different values. Each has a row, so there may be any number.

use hashbrown::HashSet;
use polybolt_core::value;

use crate::state::encoding::NIL;
use crate::state::rows::Rows;

pub type Prefix = [u8; 11];

#[derive(Debug, Clone)]
pub struct Distinct {
    stored: u64,
    /// The values of this batch. They get no rows if their window closes in it.
    fresh: HashSet<Vec<u8>>,
}

impl Distinct {
    pub fn new(stored: u64) -> Self {
        Self { stored, fresh: HashSet::new() }
    }

    pub fn has_rows(&self) -> bool {
        self.stored > 0
    }

    pub fn add(&mut self, rows: &mut Rows<'_>, prefix: Prefix, value: &[u8]) {
        let mut exact = Vec::new();
        value::exact(value, &mut exact);
        if !self.fresh.contains(&exact)
            && (!self.has_rows() || rows.read_listed(&[&prefix[..], &exact].concat()).is_empty())
        {
            self.fresh.insert(exact);
        }
    }

    /// Writes the new values, and returns how many there are in all.
    pub fn save(&mut self, rows: &mut Rows<'_>, prefix: Prefix) -> u64 {
        for exact in self.fresh.drain() {
            rows.write_listed(&[&prefix[..], &exact].concat(), NIL, 0);
            self.stored += 1;
        }
        self.stored
    }

    /// How many different values these have together.
    pub fn count(rows: &mut Rows<'_>, sets: &[(Prefix, &Self)]) -> u64 {
        if let [(_, only)] = sets {
            return only.stored + only.fresh.len() as u64;
        }
        let mut all: HashSet<Vec<u8>> = HashSet::new();
        let mut add = |exact: &[u8]| _ = all.get_or_insert_with(exact, <[u8]>::to_vec);
        for (prefix, set) in sets {
            set.fresh.iter().for_each(|exact| add(exact));
            if set.has_rows() {
                rows.each(prefix, |name, _| add(&name[prefix.len()..]));
            }
        }
        all.len() as u64
    }
}

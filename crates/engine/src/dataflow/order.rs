//! The order of tuples: their record's place, then the index of each emit that led to them.

use crate::time::TIME_LIMIT;

/// A record's position in the run, or under `exactly_once` in its batch. It is from 1, and has 56
/// bits.
pub type Place = u64;

/// In a batch, what a share emits at its end comes after all records. After that comes what is ordered by its time.
pub const FIRST_SHARE_PLACE: Place = 1 << 55;
const EPOCH_PLACE: Place = FIRST_SHARE_PLACE | 1 << 54 | 1 << 53;

const LENGTH_BITS: u32 = 7;
const PATH_BITS: u32 = 65;
const PLACE_SHIFT: u32 = PATH_BITS + LENGTH_BITS;

/// A place and a path, packed so that they compare as one number.
///
/// An index `n` takes about `2 * log2(n) + 1` bits of the path. Tuples whose paths differ only past
/// its end keep the order in which they arrived.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order(u128);

impl Order {
    /// Of a tuple whose order nobody keeps.
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn at(place: Place) -> Self {
        Self(u128::from(place) << PLACE_SHIFT)
    }

    /// The place of a window's result or a timer's emit.
    #[inline]
    pub fn at_time(time: i64) -> Self {
        Self::at(EPOCH_PLACE.saturating_add_signed(time.clamp(-TIME_LIMIT, TIME_LIMIT)))
    }

    /// In a batch: its order among the tuples of its record's partition.
    #[inline]
    pub fn within_partition(self) -> Self {
        Self(self.0 & ((1 << (PLACE_SHIFT + 32)) - 1))
    }

    #[inline]
    pub fn place(self) -> Place {
        (self.0 >> PLACE_SHIFT) as Place
    }

    /// The order of the `index`th tuple that was made of this one.
    #[inline]
    pub fn then(self, index: u32) -> Self {
        if self == Self::NONE {
            return self;
        }
        // As many ones as the number has digits after its first, a zero, and then those digits.
        let number = u64::from(index) + 1;
        let digits = number.ilog2();
        let mask = (1u128 << digits) - 1;
        let code = mask << (digits + 1) | u128::from(number) & mask;
        let used = (self.0 & ((1 << LENGTH_BITS) - 1)) as u32;
        let free = PATH_BITS - used;
        let width = 2 * digits + 1;
        let kept = width.min(free);
        Self((self.0 | code >> (width - kept) << (free - kept + LENGTH_BITS)) + u128::from(kept))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_le_bytes(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(place: Place, path: &[u32]) -> Order {
        path.iter().fold(Order::at(place), |order, &index| order.then(index))
    }

    #[test]
    fn orders_compare_as_their_places_and_paths_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || {
            let path: [u32; 3] = std::array::from_fn(|_| random.u32(..1000) >> random.u32(..10));
            (random.u64(1..3), path)
        };
        for _ in 0..10_000 {
            let (a, b) = (draw(), draw());
            assert_eq!(order(a.0, &a.1).cmp(&order(b.0, &b.1)), a.cmp(&b), "{a:?} {b:?}");
        }
    }

    #[test]
    fn a_path_that_is_too_long_keeps_its_place_and_its_start() {
        let long = |first| order(7, &[first, u32::MAX, u32::MAX, u32::MAX]);
        assert_eq!(long(0).place(), 7);
        assert!(long(0) < order(7, &[1]) && order(7, &[1, 0]) < long(1) && long(1) < Order::at(8));
        assert_eq!(Order::NONE.then(5), Order::NONE);
    }
}

use std::ops::Range;

/// Encoded tuples, end to end in one buffer, so that a run of them moves with one copy.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tuples {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Tuples {
    /// An empty list with room for `count` tuples of `bytes` in all.
    pub fn with_capacity(count: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(count) }
    }

    /// Takes over tuples that lie end to end in `bytes`, with the offset after each.
    pub fn from_parts(bytes: Vec<u8>, ends: Vec<usize>) -> Self {
        debug_assert!(ends.is_sorted() && ends.last().unwrap_or(&0) == &bytes.len());
        Self { bytes, ends }
    }

    /// How many tuples there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The size of all tuples together.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// One tuple.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        self.bytes_of(index..index + 1)
    }

    /// Several neighbouring tuples, end to end.
    #[inline]
    pub fn bytes_of(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[self.start(range.start)..self.start(range.end)]
    }

    /// How many tuples of `range`, from its start, fit in `bytes`.
    pub fn fitting(&self, range: Range<usize>, bytes: usize) -> usize {
        let limit = self.start(range.start).saturating_add(bytes);
        self.ends[range].partition_point(|&end| end <= limit)
    }

    /// Each tuple in turn.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Adds an encoded tuple.
    #[inline]
    pub fn push(&mut self, tuple: &[u8]) {
        self.bytes.extend_from_slice(tuple);
        self.ends.push(self.bytes.len());
    }

    /// Adds the tuple that `write` appends to the buffer. At an error nothing is added.
    #[inline]
    pub fn try_push<E>(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let written = write(&mut self.bytes);
        match written {
            Ok(()) => self.ends.push(self.bytes.len()),
            Err(_) => self.bytes.truncate(self.start(self.len())),
        }
        written
    }

    #[inline]
    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Tuples {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut tuples = Self::default();
        for item in items {
            tuples.push(item.as_ref());
        }
        tuples
    }
}

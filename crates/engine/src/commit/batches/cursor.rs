//! Reading one bucket of a stage in order, with one chunk of each run in memory.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::rc::Rc;

use super::stage::{Chunk, Row, Stage, index};
use crate::context::Context;
use crate::dataflow::{BatchId, Load, Order};

#[derive(Debug, Default)]
struct RunReader {
    bytes: Rc<Vec<u8>>,
    /// The rows of `bytes` that are yet to be read.
    rows: VecDeque<(Order, usize)>,
    chunks: VecDeque<Chunk>,
}

impl RunReader {
    fn head(&self) -> Option<Order> {
        self.rows.front().map(|&(order, _)| order).or(self.chunks.front().map(|chunk| chunk.first))
    }
}

/// It sees the rows that the bucket had when it was opened.
#[derive(Debug, Default)]
pub struct Cursor {
    readers: Vec<RunReader>,
    /// The next order of each reader that has rows left. Earlier runs win ties.
    heads: BinaryHeap<Reverse<(Order, usize)>>,
}

impl Cursor {
    pub fn open(stage: Option<&Stage>, bucket: u32) -> Self {
        let Some(bucket) = stage.and_then(|stage| stage.bucket(bucket)) else {
            return Self::default();
        };
        let spilled =
            |run: &Vec<Chunk>| RunReader { chunks: run.clone().into(), ..RunReader::default() };
        let (bytes, rows) = (Rc::clone(&bucket.bytes), index(&bucket.bytes).into());
        let in_memory = RunReader { bytes, rows, chunks: VecDeque::new() };
        let readers: Vec<_> = bucket.runs.iter().map(spilled).chain([in_memory]).collect();
        let heads =
            readers.iter().enumerate().filter_map(|(at, it)| Some(Reverse((it.head()?, at))));
        Self { heads: heads.collect(), readers }
    }

    /// How many of the rows that are left are in memory.
    pub fn rows_at_hand(&self) -> usize {
        self.readers.iter().map(|reader| reader.rows.len()).sum()
    }

    pub fn is_at_end(&self) -> bool {
        self.heads.is_empty()
    }

    /// Shows `each` the next rows that are not void, as many as `room` allows; the last may exceed
    /// its bytes. Returns whether it has moved, which it has not if it waits for the file.
    pub fn read(
        &mut self,
        cx: &mut Context,
        stage: &mut Stage,
        batch: BatchId,
        mut room: Load,
        mut each: impl FnMut(Row<'_>),
    ) -> bool {
        let mut has_moved = false;
        while let Some(Reverse((_, at))) = self.heads.peek().copied().filter(|_| room.tuples > 0) {
            let reader = &mut self.readers[at];
            if let Some(chunk) = reader.chunks.front().filter(|_| reader.rows.is_empty()) {
                let Some(bytes) = stage.fetch(cx, chunk) else { break };
                (reader.rows, reader.bytes) = (index(&bytes).into(), Rc::new(bytes));
                reader.chunks.pop_front();
            }
            self.heads.pop();
            let rival = self.heads.peek().map(|head| head.0);
            let voids = cx.tallies.get(batch).map(|tally| &tally.voids);
            while let Some((_, offset)) = (reader.rows).pop_front_if(|row| {
                room.tuples > 0 && rival.is_none_or(|rival| (row.0, at) < rival)
            }) {
                let row = Row::read(&reader.bytes[offset..]);
                if let Some(row) =
                    row.filter(|row| !voids.is_some_and(|it| it.contains(row.attempt)))
                {
                    room =
                        room.minus(Load { tuples: 1, bytes: row.tuple.len() + row.origin.len() });
                    each(row);
                }
            }
            if reader.rows.is_empty() {
                reader.bytes = Rc::default();
            }
            self.heads.extend(reader.head().map(|order| Reverse((order, at))));
            has_moved = true;
        }
        has_moved
    }
}

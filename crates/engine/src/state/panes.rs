//! A key's open windows, as panes.
//!
//! A tuple is added to one pane, however many windows it is in, and a window's result merges its panes. So a session
//! that a tuple joins to another needs no merge before it closes. The head row lists the panes, and holds the small
//! ones. Any other has a row.

use std::collections::VecDeque;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use polybolt_core::plan::WindowShape;
use polybolt_core::value::write;
use smallvec::SmallVec;

use super::agenda::Queue;
use super::encoding::Reader;
use super::head::Due;
use super::rows::{PANE, Rows};
use crate::time::millis;

/// A pane of up to this size is kept in the head row.
const INLINE_BYTES: usize = 32;

/// A window's shape in milliseconds. Fixed windows are numbered from the epoch.
#[derive(Debug, Clone)]
pub enum Shape {
    Fixed { size: i64, every: i64, zone: Option<TimeZone> },
    Session { gap: i64 },
}

impl Shape {
    pub fn new(shape: &WindowShape) -> Self {
        match shape {
            WindowShape::Fixed { size, every, zone } => Self::Fixed {
                size: millis(*size),
                every: millis(*every).max(1),
                zone: zone.clone(),
            },
            WindowShape::Session(gap) => Self::Session { gap: millis(*gap) },
        }
    }

    /// A tuple of this time is late for any watermark above this.
    #[inline]
    pub fn last_chance(&self, time: i64) -> i64 {
        match self {
            Self::Fixed { .. } => self.bounds(self.extent(time, i64::MIN).1).1 - 1,
            Self::Session { .. } => time,
        }
    }

    /// What a pane must cover to take a tuple: the numbers of its first and last open window, or for a session its time.
    #[inline]
    pub fn extent(&self, time: i64, watermark: i64) -> (i64, i64) {
        let Self::Fixed { size, every, zone } = self else { return (time, time) };
        let local = |time| zone.as_ref().map_or(time, |zone| to_local(zone, time));
        let first = (local(time.max(watermark)) - size).div_euclid(*every) + 1;
        (first, local(time).div_euclid(*every))
    }

    /// Whether tuples of these extents, the second no earlier, can be added to a pane in one go.
    pub fn is_one_pane(&self, first: (i64, i64), second: (i64, i64)) -> bool {
        match self {
            Self::Fixed { .. } => first == second,
            Self::Session { gap } => second.0 < first.1 + gap,
        }
    }

    /// The start and end of a fixed window.
    #[inline]
    pub fn bounds(&self, number: i64) -> (i64, i64) {
        let Self::Fixed { size, every, zone } = self else { return (number, number) };
        let absolute = |local| zone.as_ref().map_or(local, |zone| from_local(zone, local));
        (absolute(number * every), absolute(number * every + size))
    }
}

/// The time that a clock there shows, as milliseconds from its 1970.
fn to_local(zone: &TimeZone, time: i64) -> i64 {
    time + Timestamp::from_millisecond(time)
        .map_or(0, |it| i64::from(zone.to_offset(it).seconds()) * 1000)
}

fn from_local(zone: &TimeZone, local: i64) -> i64 {
    let shown = Timestamp::from_millisecond(local).map(|it| TimeZone::UTC.to_datetime(it));
    shown.and_then(|shown| zone.to_timestamp(shown)).map_or(local, Timestamp::as_millisecond)
}

#[derive(Debug)]
pub struct Pane<T> {
    first: i64,
    last: i64,
    pub id: u64,
    /// It is read from its row when it is first needed.
    content: Option<T>,
    /// What the head row has of it, in place of that row.
    inline: SmallVec<[u8; INLINE_BYTES]>,
    /// The size of that row, once it is read.
    stored: usize,
    is_changed: bool,
}

impl<T> Pane<T> {
    /// `read` is given the row, which is empty for a new pane.
    #[inline]
    pub fn content(&mut self, rows: &mut Rows<'_>, read: impl FnOnce(&[u8]) -> T) -> &mut T {
        self.content.get_or_insert_with(|| {
            if !self.inline.is_empty() {
                return read(&self.inline);
            }
            let mut row = Vec::new();
            rows.read(&name(self.id), &mut row);
            self.stored = row.len();
            read(&row)
        })
    }

    /// What [`content`](Self::content) has read.
    pub fn loaded(&self) -> Option<&T> {
        self.content.as_ref()
    }
}

/// A window with a result to give.
#[derive(Debug, Clone, Copy)]
pub struct Ripe {
    pub start: i64,
    pub end: i64,
    /// Its number if it is only updated. Otherwise it closes.
    update: Option<i64>,
    /// Its panes are among the first so many.
    panes: usize,
}

#[derive(Debug)]
pub struct Panes<T> {
    /// By `first`.
    panes: VecDeque<Pane<T>>,
    next_id: u64,
    /// The windows below this number have had their updates.
    updated_to: i64,
}

impl<T> Panes<T> {
    pub fn read(body: &[u8]) -> Self {
        let mut parts = Reader::new(body);
        let next_id = parts.uint();
        let pane = |_| {
            let (first, last) = (parts.int().unwrap_or(0), parts.int().unwrap_or(0));
            let (id, inline) = (parts.uint(), SmallVec::from_slice(parts.bytes()));
            Pane { first, last, id, content: None, inline, stored: 0, is_changed: false }
        };
        Self {
            panes: (0..Reader::new(body).len() / 4).map(pane).collect(),
            next_id,
            updated_to: i64::MIN,
        }
    }

    /// Writes the panes that have changed, and the list of all.
    pub fn save(
        &mut self,
        rows: &mut Rows<'_>,
        shape: &Shape,
        body: &mut Vec<u8>,
        mut encode: impl FnMut(&mut Rows<'_>, u64, &mut T, &mut Vec<u8>),
    ) -> Due {
        if self.panes.is_empty() {
            return Due::default();
        }
        write::list(body, 1 + 4 * self.panes.len());
        write::uint(body, self.next_id);
        let (mut row, mut open, mut counted_to) = (Vec::new(), 0, i64::MIN);
        for pane in &mut self.panes {
            write::int(body, pane.first);
            write::int(body, pane.last);
            write::uint(body, pane.id);
            if let Some(content) = pane.content.as_mut().filter(|_| pane.is_changed) {
                row.clear();
                encode(rows, pane.id, content, &mut row);
                let (inline, own) =
                    row.split_at(if row.len() <= INLINE_BYTES { row.len() } else { 0 });
                pane.inline = SmallVec::from_slice(inline);
                if !own.is_empty() || pane.stored > 0 {
                    rows.write(&name(pane.id), own, pane.stored);
                }
            }
            write::bytes(body, &pane.inline);
            let (windows, end) = match shape {
                Shape::Fixed { .. } => (pane.last + 1 - pane.first.max(counted_to), pane.last + 1),
                Shape::Session { gap } => (i64::from(pane.first >= counted_to), pane.last + gap),
            };
            (open, counted_to) = (open + windows.max(0).cast_unsigned(), counted_to.max(end));
        }
        Due { open, ..Due::at(Queue::Event, self.first_window(shape).map(|it| it.end - 1)) }
    }

    /// The index of the pane for this extent, or else where a new one would go.
    #[inline]
    pub fn find(&self, shape: &Shape, (first, last): (i64, i64)) -> Result<usize, usize> {
        let after = self.panes.partition_point(|pane| pane.first <= first);
        let found = match shape {
            Shape::Fixed { .. } => (0..after)
                .rev()
                .take_while(|&at| self.panes[at].first == first)
                .find(|&at| self.panes[at].last == last),
            Shape::Session { gap } => (after.checked_sub(1))
                .filter(|&before| first < self.panes[before].last + gap)
                .or(self.panes.get(after).filter(|next| next.first < last + gap).map(|_| after)),
        };
        found.ok_or(after)
    }

    pub fn get(&mut self, index: usize) -> &mut Pane<T> {
        &mut self.panes[index]
    }

    /// The id that a new pane would have.
    pub fn next_id(&self) -> u64 {
        self.next_id
    }

    pub fn insert(&mut self, index: usize, (first, last): (i64, i64), content: T) {
        let (id, content, inline) = (self.next_id, Some(content), SmallVec::new());
        self.next_id += 1;
        self.panes
            .insert(index, Pane { first, last, id, content, inline, stored: 0, is_changed: true });
    }

    /// Notes that tuples of this extent have been added to a pane.
    #[inline]
    pub fn extend(&mut self, index: usize, (first, last): (i64, i64)) {
        let pane = &mut self.panes[index];
        (pane.first, pane.last, pane.is_changed) =
            (pane.first.min(first), pane.last.max(last), true);
    }

    /// The next window that closes before `limit`. After those, with `updates`, the next that has changed.
    pub fn next_ripe(&self, shape: &Shape, limit: i64, updates: bool) -> Option<Ripe> {
        let closing = self.first_window(shape).filter(|window| window.end - 1 < limit);
        closing.or_else(|| {
            let changed =
                self.panes.iter().filter(|it| it.is_changed && it.last >= self.updated_to);
            let number =
                changed.take_while(|_| updates).map(|it| it.first.max(self.updated_to)).min()?;
            let ((start, end), panes) =
                (shape.bounds(number), self.panes.partition_point(|it| it.first <= number));
            Some(Ripe { start, end, update: Some(number), panes })
        })
    }

    pub fn of(&mut self, window: Ripe) -> impl Iterator<Item = &mut Pane<T>> {
        self.panes
            .range_mut(..window.panes)
            .filter(move |pane| window.update.is_none_or(|it| pane.last >= it))
    }

    /// Goes past a window, whose panes have been read. `forget` is shown each that no window needs any more.
    pub fn pass(
        &mut self,
        rows: &mut Rows<'_>,
        shape: &Shape,
        window: Ripe,
        mut forget: impl FnMut(&mut Rows<'_>, &Pane<T>),
    ) {
        if let Some(number) = window.update {
            self.updated_to = number + 1;
            return;
        }
        let mut kept = 0;
        for _ in 0..window.panes {
            let pane = &mut self.panes[kept];
            pane.first += 1;
            if matches!(shape, Shape::Fixed { .. }) && pane.first <= pane.last {
                kept += 1;
            } else if let Some(pane) = self.panes.remove(kept) {
                if pane.stored > 0 {
                    rows.write(&name(pane.id), &[], pane.stored);
                }
                forget(rows, &pane);
            }
        }
    }

    fn first_window(&self, shape: &Shape) -> Option<Ripe> {
        let first = self.panes.front()?;
        let ((start, end), panes) = match shape {
            Shape::Fixed { .. } => (
                shape.bounds(first.first),
                self.panes.partition_point(|it| it.first <= first.first),
            ),
            Shape::Session { gap } => {
                let mut end = first.last + gap;
                let joined = self.panes.iter().take_while(|pane| {
                    let joins = pane.first < end;
                    end = if joins { end.max(pane.last + gap) } else { end };
                    joins
                });
                let panes = joined.count().max(1);
                ((first.first, end), panes)
            }
        };
        Some(Ripe { start, end, update: None, panes })
    }
}

fn name(id: u64) -> [u8; 9] {
    let mut name = [PANE; 9];
    name[1..].copy_from_slice(&id.to_be_bytes());
    name
}

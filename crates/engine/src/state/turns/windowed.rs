//! One key of a window bolt in one batch: a turn for each pane that gets tuples, and then one for each result.

use polybolt_core::value::write;

use super::effects::Effect;
use super::program::{Program, TURN_BYTES, letter_of_tuple, returned_call, write_call};
use crate::dataflow::Stamp;
use crate::state::arrivals::{Arrivals, Group};
use crate::state::encoding::{NIL, Reader};
use crate::state::head::Due;
use crate::state::output::Letter;
use crate::state::panes::{Panes, Ripe};
use crate::state::rejection::Rejection;
use crate::state::scope::Scope;

#[derive(Debug)]
pub struct WindowRun {
    /// Each holds its accumulator, wrapped in a list.
    panes: Panes<Vec<u8>>,
    /// By rank.
    tuples: Vec<u32>,
    /// The first of them that has not been added.
    next: usize,
    /// The window of the last turn, if that was for a result.
    window: Option<Ripe>,
}

impl WindowRun {
    pub fn open(arrivals: &Arrivals, group: Group, body: &[u8]) -> Self {
        let mut tuples: Vec<_> = arrivals.of(group).collect();
        tuples.sort_by_cached_key(|&index| arrivals.get(index).rank());
        Self { panes: Panes::read(body), tuples, next: 0, window: None }
    }

    pub fn is_on_result(&self, scope: &Scope<'_>) -> bool {
        self.tuples
            .get(self.next)
            .is_none_or(|&index| returned_call(scope.arrivals.get(index).origin).is_some())
    }

    pub fn write_turn(
        &mut self,
        program: &Program,
        scope: &mut Scope<'_>,
        most: usize,
        out: &mut Vec<u8>,
    ) -> usize {
        let Some((shape, emits_updates)) = &program.window else { return 0 };
        let (horizon, arrivals) = (scope.horizon, scope.arrivals);
        let extent_of = |stamp: Stamp| shape.extent(stamp.time, horizon.watermark_of(stamp));
        let mut tuples =
            self.tuples[self.next..].iter().map(|&index| arrivals.get(index)).take(most);
        let Some(first) = tuples.next() else {
            self.window = self.panes.next_ripe(shape, horizon.event, *emits_updates);
            return self.window.map_or(0, |window| self.write_result(scope, window, out));
        };
        if let Some((value, calls)) = returned_call(first.origin) {
            out.extend_from_slice(value);
            out.extend_from_slice(calls);
            return Reader::new(calls).len();
        }
        let mut extent = extent_of(first.stamp);
        match self.panes.find(shape, extent) {
            Ok(index) => out
                .extend_from_slice(self.panes.get(index).content(&mut scope.rows, <[u8]>::to_vec)),
            Err(_) => out.extend_from_slice(NIL),
        }
        let (calls, mut count) = (write::Open::new(out), 1);
        write_call(first, out);
        for tuple in tuples {
            let before = std::mem::replace(&mut extent, extent_of(tuple.stamp));
            if !shape.is_one_pane(before, extent)
                || out.len() >= TURN_BYTES
                || returned_call(tuple.origin).is_some()
            {
                break;
            }
            write_call(tuple, out);
            count += 1;
        }
        calls.close_list(out, count);
        count
    }

    pub fn finish(
        &mut self,
        program: &Program,
        scope: &mut Scope<'_>,
        (value, done): (&[u8], usize),
        effects: Reader<'_>,
    ) -> Result<(), Rejection> {
        let Some((shape, _)) = &program.window else { return Ok(()) };
        let tuple = |at: usize| self.tuples.get(at).map(|&index| scope.arrivals.get(index));
        let (first, last) = match (tuple(self.next), tuple(self.next + done - 1)) {
            (Some(first), Some(last)) if returned_call(first.origin).is_none() => {
                (first.stamp, last.stamp)
            }
            (returned, _) => {
                let time = self
                    .window
                    .map(|it| it.end - 1)
                    .or(returned.map(|it| it.stamp.time))
                    .unwrap_or(0);
                emit(program, scope, Stamp::at(time), done, effects)?;
                self.skip_first_call(program, scope);
                return Ok(());
            }
        };
        if effects.len() > 0 || Reader::new(value).len() != 1 {
            return Err(Rejection::Protocol(
                "a turn that adds must give one wrapped accumulator, and no effect",
            ));
        }
        Rejection::check_size("its accumulator", value.len(), scope.rows.room())?;
        let [first, last] =
            [first, last].map(|stamp| shape.extent(stamp.time, scope.horizon.watermark_of(stamp)));
        match self.panes.find(shape, first) {
            Ok(index) => {
                value.clone_into(self.panes.get(index).content(&mut scope.rows, <[u8]>::to_vec));
                self.panes.extend(index, (first.0, last.1));
            }
            Err(index) => self.panes.insert(index, (first.0, last.1), value.to_vec()),
        }
        self.next += done;
        Ok(())
    }

    pub fn first_call(&mut self, program: &Program, scope: &mut Scope<'_>) -> (u64, Letter) {
        if let Some(&index) = self.tuples.get(self.next) {
            let tuple = scope.arrivals.get(index);
            return letter_of_tuple(scope.rows.key, tuple, tuple.rank());
        }
        let mut turn = Vec::new();
        self.window.map(|window| self.write_result(scope, window, &mut turn));
        program.letter_of_turn(
            scope.rows.key,
            &turn,
            self.window.map_or(0, |window| window.end - 1),
        )
    }

    pub fn skip_first_call(&mut self, program: &Program, scope: &mut Scope<'_>) {
        match (self.window, &program.window) {
            (Some(window), Some((shape, _))) => {
                self.panes.pass(&mut scope.rows, shape, window, |_, _| {})
            }
            _ => self.next += 1,
        }
    }

    pub fn save(&mut self, program: &Program, scope: &mut Scope<'_>, body: &mut Vec<u8>) -> Due {
        let Some((shape, _)) = &program.window else { return Due::default() };
        self.panes
            .save(&mut scope.rows, shape, body, |_, _, wrapped, row| row.extend_from_slice(wrapped))
    }

    /// Appends the value and the calls that merge a window's panes and give its result. Returns how many calls.
    fn write_result(&mut self, scope: &mut Scope<'_>, window: Ripe, out: &mut Vec<u8>) -> usize {
        let parts =
            self.panes.of(window).map(|pane| &pane.content(&mut scope.rows, <[u8]>::to_vec)[..]);
        let parts: Vec<_> = parts.collect();
        out.extend_from_slice(parts.first().copied().filter(|it| !it.is_empty()).unwrap_or(NIL));
        write::list(out, parts.len().max(1));
        for wrapped in parts.iter().skip(1) {
            write::list(out, 2);
            write::text(out, "merge");
            out.extend_from_slice(Reader::new(wrapped).raw());
        }
        write::list(out, 3);
        write::text(out, "result");
        write::int(out, window.start);
        write::int(out, window.end);
        parts.len().max(1)
    }
}

/// Emits a result's tuples, if all are sound.
fn emit(
    program: &Program,
    scope: &mut Scope<'_>,
    stamp: Stamp,
    done: usize,
    effects: Reader<'_>,
) -> Result<(), Rejection> {
    let check = |encoded| match Effect::read(encoded)? {
        Effect::Emit(emit) => Ok((emit.check(&program.outputs, done)?, emit.tuple)),
        _ => Err(Rejection::Protocol("a window bolt has no effect but emits")),
    };
    for (stream, tuple) in effects.map(check).collect::<Result<Vec<_>, _>>()? {
        scope.output.emit(stream, scope.firing.next(stamp.time), stamp, tuple, &[]);
    }
    Ok(())
}

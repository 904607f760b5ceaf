//! Windows of aggregates. The body is that of [`Panes`].

use polybolt_core::plan::Window;
use polybolt_core::value::write;

use super::{BuiltIn, begin_with_key};
use crate::dataflow::Stamp;
use crate::state::aggregates::{Accumulator, Columns, write_as_map};
use crate::state::arrivals::Arrival;
use crate::state::head::Due;
use crate::state::panes::{Panes, Ripe, Shape};
use crate::state::rejection::Rejection;
use crate::state::rows::Rows;
use crate::state::scope::Scope;

#[derive(Debug)]
pub struct Windows {
    shape: Shape,
    emits_updates: bool,
    columns: Columns,
    tuple: Vec<u8>,
}

impl Windows {
    pub fn new(window: &Window, columns: Columns) -> Self {
        Self {
            shape: Shape::new(&window.shape),
            emits_updates: window.emits_updates,
            columns,
            tuple: Vec::new(),
        }
    }

    #[inline]
    fn add(
        &self,
        scope: &mut Scope<'_>,
        panes: &mut Panes<Accumulator>,
        tuple: Arrival<'_>,
    ) -> Result<(), Rejection> {
        let extent = self.shape.extent(tuple.stamp.time, scope.horizon.watermark_of(tuple.stamp));
        let rows = &mut scope.rows;
        match panes.find(&self.shape, extent) {
            Ok(index) => {
                let pane = panes.get(index);
                let (id, accumulator) =
                    (pane.id, pane.content(rows, |row| self.columns.decode(row)));
                self.columns.add(rows, id, accumulator, tuple)?;
                panes.extend(index, extent);
            }
            Err(index) => {
                let mut accumulator = self.columns.decode(&[]);
                self.columns.add(rows, panes.next_id(), &mut accumulator, tuple)?;
                panes.insert(index, extent, accumulator);
            }
        }
        Ok(())
    }

    /// Appends a window's start, its end and its columns.
    fn write_result(
        &self,
        rows: &mut Rows<'_>,
        panes: &mut Panes<Accumulator>,
        window: Ripe,
        out: &mut Vec<u8>,
    ) {
        write::int(out, window.start);
        write::int(out, window.end);
        let parts = panes
            .of(window)
            .map(|pane| (pane.id, &*pane.content(rows, |row| self.columns.decode(row))));
        let parts: Vec<_> = parts.collect();
        self.columns.write_result(rows, &parts, out);
    }
}

impl BuiltIn for Windows {
    fn run(
        &mut self,
        scope: &mut Scope<'_>,
        tuples: &[Arrival<'_>],
        body: &[u8],
        new_body: &mut Vec<u8>,
    ) -> Due {
        let mut panes = Panes::read(body);
        for &tuple in tuples {
            if let Err(why) = self.add(scope, &mut panes, tuple) {
                scope.output.reject(tuple, &why);
            }
        }
        let mut tuple = std::mem::take(&mut self.tuple);
        while let Some(window) =
            panes.next_ripe(&self.shape, scope.horizon.event, self.emits_updates)
        {
            begin_with_key(scope.rows.key, 2 + self.columns.names().len(), &mut tuple);
            self.write_result(&mut scope.rows, &mut panes, window, &mut tuple);
            scope.fire(Stamp::at(window.end - 1), &tuple, &[]);
            panes.pass(&mut scope.rows, &self.shape, window, |rows, pane| {
                pane.loaded().into_iter().for_each(|it| Columns::forget(rows, pane.id, it));
            });
        }
        self.tuple = tuple;
        panes.save(&mut scope.rows, &self.shape, new_body, Columns::encode)
    }

    fn describe(&self, rows: &mut Rows<'_>, body: &[u8], out: &mut Vec<u8>) {
        let names =
            [&["window_start".to_owned(), "window_end".to_owned()], self.columns.names()].concat();
        let (mut panes, list, mut count) = (Panes::read(body), write::Open::new(out), 0);
        while let Some(window) = panes.next_ripe(&self.shape, i64::MAX, false) {
            let mut values = Vec::new();
            write::list(&mut values, names.len());
            self.write_result(rows, &mut panes, window, &mut values);
            write_as_map(&names, &values, out);
            panes.pass(rows, &self.shape, window, |_, _| {});
            count += 1;
        }
        list.close_list(out, count);
    }
}

//! PostgreSQL's statements. But for `COPY`, rows are bound as one array of text for each column, so that any number
//! of them is one statement.

use crate::session::{Dialect, list, sum};
use crate::shape::{Role, Shape, Slot};
use crate::table::Table;

const DIALECT: Dialect = Dialect::Postgres;

pub fn copy(table: &Table, shape: &Shape) -> String {
    format!("COPY {} ({}) FROM STDIN", DIALECT.table(&table.name), shape.column_list(DIALECT))
}

/// The parameters, as rows with the columns `c0`, `c1`, …, `deletes` and `place`.
fn given(columns: usize) -> String {
    let parameters = list((1..=columns + 1).map(|number| DIALECT.parameter(number)), ", ");
    let names = list((0..columns).map(|at| format!("c{at}")), ", ");
    format!("unnest({parameters}) WITH ORDINALITY AS given({names}, deletes, place)")
}

fn typed((at, slot): (usize, &Slot)) -> String {
    slot.column.conversion.replacen('?', &format!("c{at}"), 1)
}

/// Its parameters are the key's.
pub fn delete(table: &Table, shape: &Shape) -> String {
    let equal = shape.key().enumerate().map(|(at, (_, slot))| {
        let value = slot.column.conversion.replacen('?', &format!("given.c{at}"), 1);
        format!("target.{} = {value}", DIALECT.quote(&slot.column.name))
    });
    let (table, given) = (DIALECT.table(&table.name), given(shape.key().count()));
    format!("DELETE FROM {table} AS target USING {given} WHERE {}", list(equal, " AND "))
}

/// With `deletes`, the keys of the rows that delete have been deleted, and only what comes after those rows counts.
pub fn insert(table: &Table, shape: &Shape, deletes: bool) -> String {
    let slots = || shape.slots.iter().enumerate();
    let rows = match shape.has_key() {
        true => last_of_each_key(shape, deletes),
        false => format!("SELECT {} FROM {}", list(slots().map(typed), ", "), given(slots().len())),
    };
    let assignments = shape.assignments(DIALECT, |slot, name| match slot.role {
        Role::Add => sum(&format!("target.{name}"), &format!("excluded.{name}")),
        Role::Key | Role::Replace => format!("excluded.{name}"),
    });
    format!(
        "INSERT INTO {} AS target ({}) OVERRIDING SYSTEM VALUE {rows} {}",
        DIALECT.table(&table.name),
        shape.column_list(DIALECT),
        shape.on_conflict(DIALECT, &assignments),
    )
}

/// One statement may change a row only once. The server merges the rows, since only it knows which keys are equal.
fn last_of_each_key(shape: &Shape, deletes: bool) -> String {
    let slots = || shape.slots.iter().enumerate();
    let key = list(shape.key().map(|(at, _)| format!("k{at}")), ", ");
    let typed_key = list(shape.key().map(|slot| format!("{} AS k{}", typed(slot), slot.0)), ", ");
    let mut rows = format!("(SELECT {typed_key}, * FROM {}) AS keyed", given(slots().len()));
    if deletes {
        rows = format!(
            "(SELECT *, bool_or(deletes) OVER (PARTITION BY {key} ORDER BY place DESC) AS gone \
             FROM {rows}) AS marked WHERE NOT gone"
        );
    }
    let values = slots().map(|(at, slot)| match slot.role {
        Role::Key => format!("k{at}"),
        Role::Add => format!("sum({}) OVER (PARTITION BY {key})", typed((at, slot))),
        Role::Replace => typed((at, slot)),
    });
    let values = list(values, ", ");
    format!("SELECT DISTINCT ON ({key}) {values} FROM {rows} ORDER BY {key}, place DESC")
}

/// A query that converts every value, and then says of each of the named constraints whether all rows keep it.
pub fn trial<'t>(table: &'t Table, shape: &Shape) -> (String, Vec<&'t str>) {
    let slots = || shape.slots.iter().enumerate();
    let name = |slot: &Slot| DIALECT.quote(&slot.column.name);
    let checks = (table.checks.iter())
        .filter(|check| !table.rewrites_rows && check.columns.iter().all(|name| shape.has(name)));
    let verdicts = checks.clone().map(|check| format!("bool_and({})", check.sql));
    let counts = slots().map(|(_, slot)| format!("count({})", name(slot)));
    let values = slots().map(|slot| format!("{} AS {}", typed(slot), name(slot.1)));
    let given = given(slots().len());
    let keys = shape.key().map(|slot| format!("(SELECT count({}) FROM {given})", typed(slot)));
    let query = format!(
        "SELECT {} FROM (SELECT {} FROM {given} WHERE NOT deletes) AS {}",
        list(verdicts.chain(counts).chain(keys), ", "),
        list(values, ", "),
        DIALECT.quote(&table.name.name),
    );
    (query, checks.map(|check| check.name.as_str()).collect())
}

//! PostgreSQL's statements.
//!
//! Except in `COPY`, each column is bound as one array of text, so one statement takes any number of rows.

use crate::dialect::{SqlDialect, list, sum};
use crate::mapping::{Binding, ColumnRole, RowMapping};
use crate::table::SqlTable;

const DIALECT: SqlDialect = SqlDialect::Postgres;

pub fn copy(table: &SqlTable, mapping: &RowMapping) -> String {
    format!("COPY {} ({}) FROM STDIN", DIALECT.table(&table.name), mapping.column_list(DIALECT))
}

/// The parameters, as rows with the columns `c0`, `c1`, …, `deletes` and `place`.
fn given(columns: usize) -> String {
    let parameters = list((1..=columns + 1).map(|number| DIALECT.parameter(number)), ", ");
    let names = list((0..columns).map(|at| format!("c{at}")), ", ");
    format!("unnest({parameters}) WITH ORDINALITY AS given({names}, deletes, place)")
}

fn typed((at, binding): (usize, &Binding)) -> String {
    binding.column.conversion.replacen('?', &format!("c{at}"), 1)
}

/// The same, where the table's own columns are in scope too.
fn typed_given((at, binding): (usize, &Binding)) -> String {
    binding.column.conversion.replacen('?', &format!("given.c{at}"), 1)
}

/// The condition that a row of `target` has the key in these columns of `given`.
fn has_key<'a>(key: impl Iterator<Item = (usize, &'a Binding)>) -> String {
    let name = |binding: &Binding| DIALECT.quote(&binding.column.name);
    list(key.map(|it| format!("target.{} = {}", name(it.1), typed_given(it))), " AND ")
}

/// The parameters and the condition of a statement that is given only keys.
fn by_key(mapping: &RowMapping) -> String {
    let key = mapping.key().map(|(_, binding)| binding).enumerate();
    format!("{} WHERE {}", given(mapping.key().count()), has_key(key))
}

/// Deletes by key. Its parameters are the key's columns.
pub fn delete(table: &SqlTable, mapping: &RowMapping) -> String {
    format!("DELETE FROM {} AS target USING {}", DIALECT.table(&table.name), by_key(mapping))
}

/// Reads by key, as text. Its parameters are the key's columns.
pub fn select(table: &SqlTable, mapping: &RowMapping) -> String {
    let text = |binding: &Binding| format!("target.{}::text", DIALECT.quote(&binding.column.name));
    let columns = list(mapping.bindings.iter().map(text), ", ");
    format!("SELECT {columns} FROM {} AS target, {}", DIALECT.table(&table.name), by_key(mapping))
}

/// Updates by key, and returns an empty row for each row that was there.
pub fn update(table: &SqlTable, mapping: &RowMapping) -> String {
    let others = mapping.bindings.iter().enumerate().filter(|(_, it)| it.role != ColumnRole::Key);
    let set =
        others.map(|it| format!("{} = {}", DIALECT.quote(&it.1.column.name), typed_given(it)));
    format!(
        "UPDATE {} AS target SET {} FROM {} WHERE {} RETURNING NULL::text",
        DIALECT.table(&table.name),
        list(set, ", "),
        given(mapping.bindings.len()),
        has_key(mapping.key()),
    )
}

/// Inserts or upserts.
///
/// `deletes` means that [`delete`] has already run for the rows that delete. For each such key, only the rows after its
/// last delete are inserted.
pub fn insert(table: &SqlTable, mapping: &RowMapping, deletes: bool) -> String {
    let bindings = || mapping.bindings.iter().enumerate();
    let rows = match mapping.has_key() {
        true => last_of_each_key(mapping, deletes),
        false => {
            format!("SELECT {} FROM {}", list(bindings().map(typed), ", "), given(bindings().len()))
        }
    };
    let assignments = mapping.assignments(DIALECT, |binding, name| match binding.role {
        ColumnRole::Add => sum(&format!("target.{name}"), &format!("excluded.{name}")),
        ColumnRole::Key | ColumnRole::Replace => format!("excluded.{name}"),
    });
    format!(
        "INSERT INTO {} AS target ({}) OVERRIDING SYSTEM VALUE {rows} {}",
        DIALECT.table(&table.name),
        mapping.column_list(DIALECT),
        mapping.on_conflict(DIALECT, &assignments),
    )
}

/// One statement may change a row only once. The server merges the rows, since only it knows which keys are equal.
fn last_of_each_key(mapping: &RowMapping, deletes: bool) -> String {
    let bindings = || mapping.bindings.iter().enumerate();
    let key = list(mapping.key().map(|(at, _)| format!("k{at}")), ", ");
    let typed_key =
        list(mapping.key().map(|binding| format!("{} AS k{}", typed(binding), binding.0)), ", ");
    let mut rows = format!("(SELECT {typed_key}, * FROM {}) AS keyed", given(bindings().len()));
    if deletes {
        rows = format!(
            "(SELECT *, bool_or(deletes) OVER (PARTITION BY {key} ORDER BY place DESC) AS gone \
             FROM {rows}) AS marked WHERE NOT gone"
        );
    }
    let values = bindings().map(|(at, binding)| match binding.role {
        ColumnRole::Key => format!("k{at}"),
        ColumnRole::Add => format!("sum({}) OVER (PARTITION BY {key})", typed((at, binding))),
        ColumnRole::Replace => typed((at, binding)),
    });
    let values = list(values, ", ");
    format!("SELECT DISTINCT ON ({key}) {values} FROM {rows} ORDER BY {key}, place DESC")
}

/// A query that converts every value, and the names of the constraints that it checks. For each constraint in turn, a
/// column of the answer says whether all rows satisfy it.
pub fn validate<'t>(table: &'t SqlTable, mapping: &RowMapping) -> (String, Vec<&'t str>) {
    let bindings = || mapping.bindings.iter().enumerate();
    let name = |binding: &Binding| DIALECT.quote(&binding.column.name);
    let checks = (table.checks.iter())
        .filter(|check| !table.rewrites_rows && check.columns.iter().all(|name| mapping.has(name)));
    let results = checks.clone().map(|check| format!("bool_and({})", check.sql));
    let counts = bindings().map(|(_, binding)| format!("count({})", name(binding)));
    let values = bindings().map(|binding| format!("{} AS {}", typed(binding), name(binding.1)));
    let given = given(bindings().len());
    let keys =
        mapping.key().map(|binding| format!("(SELECT count({}) FROM {given})", typed(binding)));
    let query = format!(
        "SELECT {} FROM (SELECT {} FROM {given} WHERE NOT deletes) AS {}",
        list(results.chain(counts).chain(keys), ", "),
        list(values, ", "),
        DIALECT.quote(&table.name.name),
    );
    (query, checks.map(|check| check.name.as_str()).collect())
}

//! A truncate has no key, so it may come before or after the changes that other partitions have around it.
//!
//! It deletes every row but those that were written after it in the source. Earlier changes that come later are dropped.

use polybolt_config::TableName;

use super::position::Position;
use super::state::State;
use super::writes::rows;
use crate::dialect::{SqlDialect, list};
use crate::error::Result;
use crate::mapping::{ColumnRole, RowMapping};
use crate::session::SqlSession;
use crate::table::SqlTable;

/// One statement deletes no more, so that it ends within the sink's `timeout`.
const MOST_DELETED: usize = 50_000;

/// It uses `DELETE`, since MySQL's `TRUNCATE` would end the transaction.
pub fn truncate(
    session: &mut dyn SqlSession,
    table: &SqlTable,
    mapping: &RowMapping,
    state: &mut State,
    at: &Position,
) -> Result<()> {
    let dialect = session.dialect();
    let mut keys = mapping.subset(|binding| binding.role == ColumnRole::Key);
    let (target, key) = (dialect.table(&table.name), keys.key_list(dialect));
    let (schema, temporary, index) = match dialect {
        SqlDialect::Postgres => (Some("pg_temp".into()), "", String::new()),
        SqlDialect::Sqlite => (Some("temp".into()), "", String::new()),
        SqlDialect::Mysql => {
            (table.name.schema.clone(), "TEMPORARY", format!("(PRIMARY KEY ({key}))"))
        }
    };
    let name = TableName { schema, name: "polybolt_kept".into() };
    let kept = dialect.table(&name);
    let drop = format!("DROP {temporary} TABLE IF EXISTS {kept}");
    session.run(&drop)?;
    session.run(&format!(
        "CREATE TEMPORARY TABLE {kept} {index} AS SELECT {key} FROM {target} LIMIT 0"
    ))?;

    if index.is_empty() {
        // There is nothing to upsert by.
        keys.bindings.iter_mut().for_each(|binding| binding.role = ColumnRole::Replace);
    }
    let copy = SqlTable { name, takes_copy: false, ..table.clone() };
    state.truncate(session, at, |session, later| {
        session.write(&copy, &keys, &rows(&keys, false, later).all())
    })?;

    let names = || keys.bindings.iter().map(|binding| dialect.quote(&binding.column.name));
    let earlier = format!(
        "FROM {target} AS every LEFT JOIN {kept} AS kept ON {} WHERE {}",
        list(names().map(|name| format!("kept.{name} = every.{name}")), " AND "),
        list(
            names().map(|name| format!("kept.{name} IS NULL AND every.{name} IS NOT NULL")),
            " AND "
        ),
    );
    let columns = list(names().map(|name| format!("every.{name}")), ", ");
    let delete = format!(
        "DELETE FROM {target} WHERE ({key}) IN \
         (SELECT * FROM (SELECT {columns} {earlier} LIMIT {MOST_DELETED}) AS earlier)"
    );
    while session.run_counting(&delete)? >= MOST_DELETED {}
    session.run(&drop)
}

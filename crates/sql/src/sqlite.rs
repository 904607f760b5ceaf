//! SQLite. It runs inside the host, with no round trips to save, so each row is one run of a prepared statement.

use std::path::Path;
use std::time::Duration;

use polybolt_config::TableName;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params_from_iter};

use crate::dialect::{SqlDialect, sum};
use crate::error::{ErrorClass, Result, SqlError};
use crate::mapping::{Binding, ColumnRole, RowMapping};
use crate::replica::Stored;
use crate::rows::{Datum, SqlRow};
use crate::session::SqlSession;
use crate::table::{Column, ColumnType, Constraint, SqlTable, unique_keys};

const DIALECT: SqlDialect = SqlDialect::Sqlite;

const TABLE: &str = "
    SELECT l.name, l.type, l.strict, s.sql,
           NOT l.wr AND NOT EXISTS (SELECT 1 FROM pragma_index_list(l.name) WHERE origin = 'pk')
    FROM pragma_table_list l JOIN sqlite_schema s ON s.name = l.name AND s.type IN ('table', 'view')
    WHERE l.schema = 'main' AND lower(?) = 'main' AND l.name = ? COLLATE NOCASE";
const COLUMNS: &str = r#"
    SELECT name, type, "notnull", dflt_value IS NOT NULL, pk > 0, hidden > 0
    FROM pragma_table_xinfo(?)"#;
const UNIQUE_KEYS: &str = r#"
    SELECT l.name, CASE WHEN NOT l.partial THEN i.name END
    FROM pragma_index_list(?) l, pragma_index_info(l.name) i WHERE l."unique"
    ORDER BY l.origin <> 'pk', l.name"#;

/// One open database file.
pub struct Sqlite(Connection);

impl Sqlite {
    /// Opens an existing file. A missing one is not created, since it would not have the table.
    pub fn open(path: &Path, timeout: Duration) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).map_err(|_| {
            SqlError::new(
                ErrorClass::Fatal,
                "cannot open the file; create it, and the table, first",
            )
        })?;
        connection.busy_timeout(timeout.min(Duration::from_secs(24 * 3600)))?;
        connection.execute_batch("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON")?;
        Ok(Self(connection))
    }
}

impl From<rusqlite::Error> for SqlError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        let class = match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure) => {
                ErrorClass::Transient
            }
            Some(OutOfMemory | FileLockingProtocolFailed | SchemaChanged) => ErrorClass::Transient,
            Some(ConstraintViolation | TooBig | TypeMismatch) => ErrorClass::BadRow,
            // A function in a constraint, or the sum for `add`, has refused a value.
            _ if matches!(&*error.to_string(), "integer overflow" | "malformed JSON") => {
                ErrorClass::BadRow
            }
            _ => ErrorClass::Fatal,
        };
        Self::new(class, error)
    }
}

impl SqlSession for Sqlite {
    fn dialect(&self) -> SqlDialect {
        DIALECT
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.execute_batch(sql)?)
    }

    fn run_counting(&mut self, sql: &str) -> Result<usize> {
        Ok(self.0.execute(sql, [])?)
    }

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        let mut statement = self.0.prepare_cached(sql)?;
        let columns = 0..statement.column_count();
        let text = |value: ValueRef<'_>| match value {
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
            _ => String::new(),
        };
        let rows = statement.query_map(params_from_iter(parameters), |row| {
            columns.clone().map(|column| row.get_ref(column).map(text)).collect()
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn describe(&mut self, wanted: &TableName) -> Result<Option<SqlTable>> {
        let session: &mut dyn SqlSession = self;
        let names = [wanted.schema.as_deref().unwrap_or("main"), &wanted.name];
        let Some([name, table_type, strict, sql, by_rowid]) = session.select(TABLE, &names)?.pop()
        else {
            return Ok(None);
        };
        let mut unique_keys = unique_keys(&session.select(UNIQUE_KEYS, &[&name])?);
        let mut columns = Vec::new();
        for [name, declared, flags @ ..] in session.select::<6>(COLUMNS, &[&name])? {
            let [not_null, has_default, in_key, generated] = flags.map(|flag| flag == "1");
            let is_rowid = in_key && by_rowid == "1";
            if is_rowid {
                unique_keys.insert(0, vec![name.clone()]);
            }
            columns.push(Column {
                name,
                kind: kind(&declared.to_ascii_uppercase(), strict == "1"),
                declared: if declared.is_empty() { "untyped".into() } else { declared },
                conversion: "?".into(),
                not_null: not_null && !is_rowid,
                has_default,
                generated,
                needs_validation: false,
            });
        }
        let may_check = sql.to_ascii_uppercase().contains("CHECK");
        Ok(Some(SqlTable {
            name: TableName { schema: None, name },
            columns,
            unique_keys,
            checks: Vec::from_iter(may_check.then(|| Constraint { sql, ..Constraint::default() })),
            rewrites_rows: table_type == "view",
            is_view: table_type == "view",
            takes_copy: false,
        }))
    }

    fn begin(&mut self) -> Result<()> {
        self.run("BEGIN IMMEDIATE")
    }

    fn write(&mut self, table: &SqlTable, mapping: &RowMapping, rows: &[SqlRow<'_>]) -> Result<()> {
        let conflict = mapping.on_conflict(DIALECT, &mapping.assignments(DIALECT, updated));
        let mut insert =
            self.0.prepare_cached(&format!("INSERT {} {conflict}", into(table, mapping)))?;
        let key = mapping.key_condition(DIALECT);
        let delete = format!("DELETE FROM {} WHERE {key}", DIALECT.table(&table.name));
        let delete = mapping.delete_when.as_ref().map(|_| self.0.prepare_cached(&delete));
        let mut delete = delete.transpose()?;
        for row in rows {
            match delete.as_mut().filter(|_| row.deletes) {
                Some(delete) => delete
                    .execute(params_from_iter(mapping.key().map(|(at, _)| bound(row.get(at)))))?,
                None => insert.execute(params_from_iter(row.iter().map(bound)))?,
            };
        }
        Ok(())
    }

    fn update(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<usize> {
        let (statement, parameters) = mapping.update(DIALECT, table);
        let mut update = self.0.prepare_cached(&statement)?;
        let run = |row: &SqlRow<'_>| {
            Ok(update.execute(params_from_iter(parameters.iter().map(|&at| bound(row.get(at)))))?)
        };
        rows.iter().map(run).sum()
    }

    fn read(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        key: SqlRow<'_>,
    ) -> Result<Option<Vec<Stored>>> {
        let mut select = self.0.prepare_cached(&mapping.select(DIALECT, table))?;
        let key = params_from_iter(mapping.key().map(|(at, _)| bound(key.get(at))));
        let cell = |value: ValueRef<'_>| {
            Stored::from(match value {
                ValueRef::Null => Datum::Null,
                ValueRef::Integer(number) => Datum::Int(number),
                ValueRef::Real(number) => Datum::Float(number),
                ValueRef::Text(text) => Datum::Text(text),
                ValueRef::Blob(bytes) => Datum::Bytes(bytes),
            })
        };
        let columns = 0..mapping.bindings.len();
        let found =
            select.query_row(key, |row| columns.map(|at| row.get_ref(at).map(cell)).collect());
        Ok(found.optional()?)
    }

    /// Writes to an empty copy of the table, in memory.
    fn validate(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        let scratch = Connection::open_in_memory()?;
        scratch.execute_batch("PRAGMA foreign_keys = OFF; BEGIN")?;
        for definition in &table.checks {
            scratch.execute_batch(&definition.sql)?;
        }
        let mut insert = scratch.prepare(&format!("INSERT OR REPLACE {}", into(table, mapping)))?;
        for row in rows.iter().filter(|row| !row.deletes) {
            insert.execute(params_from_iter(row.iter().map(bound)))?;
        }
        Ok(())
    }
}

fn into(table: &SqlTable, mapping: &RowMapping) -> String {
    let marks = vec!["?"; mapping.bindings.len()].join(", ");
    format!(
        "INTO {} ({}) VALUES ({marks})",
        DIALECT.table(&table.name),
        mapping.column_list(DIALECT)
    )
}

fn updated(binding: &Binding, name: &str) -> String {
    let new = format!("excluded.{name}");
    match binding.role {
        // SQLite makes a float of a sum that overflows, but `abs` raises an error.
        ColumnRole::Add => format!(
            "CASE WHEN typeof({name}) || typeof({new}) || typeof({name} + {new}) = 'integerintegerreal' \
             THEN abs(min({new}, -9223372036854775807 - 1)) ELSE {} END",
            sum(name, &new)
        ),
        ColumnRole::Key | ColumnRole::Replace => new,
    }
}

fn bound(datum: Datum<'_>) -> ValueRef<'_> {
    match datum {
        // No column here takes an unsigned integer.
        Datum::Null | Datum::Uint(_) => ValueRef::Null,
        Datum::Int(number) => ValueRef::Integer(number),
        Datum::Float(number) => ValueRef::Real(number),
        Datum::Text(text) => ValueRef::Text(text),
        Datum::Bytes(bytes) => ValueRef::Blob(bytes),
    }
}

/// Applies SQLite's rules of type affinity, and then the usual names for types that SQLite lacks.
fn kind(declared: &str, strict: bool) -> ColumnType {
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match declared {
        _ if has(&["INT"]) => ColumnType::signed(64, true),
        _ if has(&["CHAR", "CLOB", "TEXT"]) => ColumnType::text(true),
        _ if has(&["BLOB"]) => ColumnType::Bytes { length: 0..=usize::MAX },
        _ if has(&["REAL", "FLOA", "DOUB"]) => {
            ColumnType::Float { single: false, infinite: true, nan: false }
        }
        _ if has(&["BOOL"]) => ColumnType::Bool,
        _ if has(&["DATETIME", "TIMESTAMP"]) => {
            ColumnType::Timestamp { digits: 9, zoned: false, wide: false }
        }
        _ if has(&["NUM", "DEC"]) => ColumnType::Number,
        _ if has(&["JSON"]) => ColumnType::JsonOrNumber,
        "DATE" => ColumnType::Date { wide: false },
        _ => ColumnType::Any { converts: !declared.is_empty() && !strict },
    }
}

//! MySQL and MariaDB.
//!
//! A multi-row statement applies its rows in order. So consecutive inserts share a statement, and so do consecutive
//! deletes.

mod catalogue;
mod errors;
mod scratch;

use std::time::Duration;

use mysql::consts::CapabilityFlags;
use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, OptsBuilder, Value};
use polybolt_config::{Server, TableName, TlsMode};
use polybolt_core::Secret;

use crate::dialect::{SqlDialect, list, sum};
use crate::error::{ErrorClass, Result, SqlError};
use crate::mapping::{ColumnRole, RowMapping};
use crate::replica::Stored;
use crate::rows::{Datum, SqlRow};
use crate::session::{CONNECT_TIMEOUT, GRACE, SqlSession};
use crate::table::SqlTable;
use crate::tls;

const DIALECT: SqlDialect = SqlDialect::Mysql;
const MOST_PARAMETERS: usize = 65_535;
const MOST_ROWS: usize = 1024;
const STATEMENT_BYTES: usize = 1 << 20;
/// What a packet needs besides its values.
const PACKET_OVERHEAD: usize = 512;

pub struct Mysql {
    connection: Conn,
    /// The most that one statement's values may take.
    largest_values: usize,
    /// The table of which this connection has an empty, temporary copy.
    scratch_of: Option<SqlTable>,
}

impl Mysql {
    pub fn connect(server: &Server, timeout: Duration, fenced: bool) -> Result<Self> {
        let options = options(server, timeout)?;
        let mut connection = match server.tls.mode {
            TlsMode::Disable => Conn::new(options),
            mode => {
                let (tls, _identity) = tls::for_mysql(&server.tls)?;
                match Conn::new(options.clone().ssl_opts(tls)) {
                    Err(mysql::Error::DriverError(DriverError::TlsNotSupported))
                        if mode <= TlsMode::Prefer =>
                    {
                        Conn::new(options)
                    }
                    secured => secured,
                }
            }
        }?;
        let seconds = timeout.as_secs();
        // The server then closes an idle connection, which frees the locks of a frozen host.
        let idle = if fenced { format!(", wait_timeout = {seconds}") } else { String::new() };
        connection.query_drop(format!(
            "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, \
             sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', \
             innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}{idle}"
        ))?;
        let packet: Option<usize> = connection.query_first("SELECT @@max_allowed_packet")?;
        let largest_values = packet.unwrap_or(STATEMENT_BYTES).saturating_sub(PACKET_OVERHEAD);
        Ok(Self { connection, largest_values, scratch_of: None })
    }

    fn check_size(&self, row: SqlRow<'_>) -> Result<()> {
        if row.size() > self.largest_values {
            let why = "the row is larger than the server's max_allowed_packet";
            return Err(SqlError::new(ErrorClass::BadRow, why));
        }
        Ok(())
    }

    /// Runs a statement over the rows, a chunk at a time. `statement` builds the SQL from the chunk's lists of
    /// parameters.
    fn in_chunks(
        &mut self,
        mapping: &RowMapping,
        bindings: &[usize],
        mut rows: &[SqlRow<'_>],
        statement: impl Fn(&str) -> String,
    ) -> Result<()> {
        let marks =
            list(bindings.iter().map(|&at| mapping.bindings[at].column.conversion.clone()), ", ");
        let statement = |count| statement(&vec![format!("({marks})"); count].join(", "));
        if rows.is_empty() {
            self.connection.prep(statement(1))?;
        }
        while let Some(first) = rows.first() {
            self.check_size(*first)?;
            let mut room = STATEMENT_BYTES.min(self.largest_values);
            let mut fitting = 0usize;
            for row in rows.iter().take(MOST_ROWS.min(MOST_PARAMETERS / bindings.len())) {
                let Some(left) = room.checked_sub(row.size()) else { break };
                room = left;
                fitting += 1;
            }
            // Powers of two keep the prepared statements few.
            let (chunk, rest) = rows.split_at(1 << fitting.max(1).ilog2());
            let values = chunk.iter().flat_map(|row| bindings.iter().map(|&at| bound(row.get(at))));
            self.connection.exec_drop(statement(chunk.len()), values.collect::<Vec<_>>())?;
            rows = rest;
        }
        Ok(())
    }

    fn insert(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        let (name, columns) = (DIALECT.table(&table.name), mapping.column_list(DIALECT));
        let update = on_duplicate_key(table, mapping);
        self.in_chunks(mapping, &Vec::from_iter(0..mapping.bindings.len()), rows, |values| {
            format!("INSERT INTO {name} ({columns}) VALUES {values} {update}")
        })
    }

    fn delete(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        let (name, key) = (DIALECT.table(&table.name), mapping.key_list(DIALECT));
        self.in_chunks(mapping, &Vec::from_iter(mapping.key().map(|(at, _)| at)), rows, |values| {
            format!("DELETE FROM {name} WHERE ({key}) IN ({values})")
        })
    }
}

fn options(server: &Server, timeout: Duration) -> Result<OptsBuilder> {
    let given = server.options.iter().map(|(name, value)| (name.to_string(), value.clone()));
    let mut options =
        OptsBuilder::new().from_hash_map(&given.collect()).map_err(mysql::Error::from)?;
    for (host, port) in &server.hosts {
        options = match host.starts_with('/') {
            true => options.socket(Some(host)),
            false => options.ip_or_hostname(Some(host)).tcp_port(*port),
        };
    }
    Ok(options
        .user(server.user.as_ref())
        .pass(server.password.as_ref().map(Secret::expose))
        .db_name(server.database.as_ref())
        .prefer_socket(false)
        // An update then counts the rows that it finds, changed or not.
        .additional_capabilities(CapabilityFlags::CLIENT_FOUND_ROWS)
        .tcp_connect_timeout(Some(timeout.min(CONNECT_TIMEOUT)))
        .read_timeout(Some(timeout + GRACE))
        .write_timeout(Some(timeout + GRACE)))
}

fn on_duplicate_key(table: &SqlTable, mapping: &RowMapping) -> String {
    let names = || mapping.key().map(|(_, binding)| DIALECT.quote(&binding.column.name));
    let Some(first) = names().next() else { return String::new() };
    // A clash on any unique index triggers the update, which could overwrite the row of another key. In that case the
    // guard runs a subquery that always fails.
    let same_key = list(names().map(|name| format!("{name} <=> VALUES({name})")), " AND ");
    let guard = match table.unique_keys.iter().all(|key| mapping.is_key(key)) && !table.is_view {
        true => format!("{first} = {first}"),
        false => format!("{first} = IF({same_key}, {first}, (SELECT NULL UNION ALL SELECT NULL))"),
    };
    let assignments = mapping.assignments(DIALECT, |binding, name| match binding.role {
        ColumnRole::Add => sum(name, &format!("VALUES({name})")),
        ColumnRole::Key | ColumnRole::Replace => format!("VALUES({name})"),
    });
    format!("ON DUPLICATE KEY UPDATE {}", list([guard].into_iter().chain(assignments), ", "))
}

fn bound(datum: Datum<'_>) -> Value {
    match datum {
        Datum::Null => Value::NULL,
        Datum::Int(number) => Value::Int(number),
        Datum::Uint(number) => Value::UInt(number),
        Datum::Float(number) => Value::Double(number),
        Datum::Text(content) | Datum::Bytes(content) => Value::Bytes(content.to_vec()),
    }
}

impl SqlSession for Mysql {
    fn dialect(&self) -> SqlDialect {
        DIALECT
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.query_drop(sql)?)
    }

    fn run_counting(&mut self, sql: &str) -> Result<usize> {
        self.run(sql)?;
        Ok(self.connection.affected_rows() as usize)
    }

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        let text = |value: Value| match value {
            Value::NULL => String::new(),
            Value::Bytes(text) => String::from_utf8_lossy(&text).into_owned(),
            number => number.as_sql(true),
        };
        let texts = |row: mysql::Row| row.unwrap().into_iter().map(text).collect();
        Ok(self.connection.exec_map(sql, parameters.to_vec(), texts)?)
    }

    fn describe(&mut self, name: &TableName) -> Result<Option<SqlTable>> {
        let largest_value = self.largest_values;
        catalogue::describe(self, name, largest_value)
    }

    fn begin(&mut self) -> Result<()> {
        self.run("START TRANSACTION")
    }

    fn write(&mut self, table: &SqlTable, mapping: &RowMapping, rows: &[SqlRow<'_>]) -> Result<()> {
        if rows.is_empty() {
            self.insert(table, mapping, rows)?;
            if mapping.delete_when.is_some() {
                self.delete(table, mapping, rows)?;
            }
            return Ok(());
        }
        for run in rows.chunk_by(|one, other| one.deletes == other.deletes) {
            if run[0].deletes {
                self.delete(table, mapping, run)?;
            } else {
                self.insert(table, mapping, run)?;
            }
        }
        Ok(())
    }

    fn update(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<usize> {
        let ((statement, parameters), mut found) = (mapping.update(DIALECT, table), 0);
        for row in rows {
            self.check_size(*row)?;
            let values: Vec<_> = parameters.iter().map(|&at| bound(row.get(at))).collect();
            self.connection.exec_drop(&statement, values)?;
            found += self.connection.affected_rows() as usize;
        }
        Ok(found)
    }

    fn read(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        key: SqlRow<'_>,
    ) -> Result<Option<Vec<Stored>>> {
        let key: Vec<_> = mapping.key().map(|(at, _)| bound(key.get(at))).collect();
        let found: Option<mysql::Row> =
            self.connection.exec_first(mapping.select(DIALECT, table), key)?;
        let cell = |value: Value| match value {
            Value::NULL => Stored::Null,
            Value::Bytes(content) => Stored::Bytes(content),
            other => Stored::Text(other.as_sql(true).replace('\'', "")),
        };
        Ok(found.map(|row| row.unwrap().into_iter().map(cell).collect()))
    }

    /// Writes to an empty copy of the table, and rolls that back.
    fn validate(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        let scratch =
            DIALECT.table(&TableName { name: "polybolt_trial".into(), ..table.name.clone() });
        if self.scratch_of.as_ref() != Some(table) {
            scratch::create(self, table, &scratch)?;
            self.scratch_of = Some(table.clone());
        }
        let kept: Vec<_> = rows.iter().copied().filter(|row| !row.deletes).collect();
        let columns = mapping.column_list(DIALECT);
        self.begin()?;
        self.in_chunks(mapping, &Vec::from_iter(0..mapping.bindings.len()), &kept, |values| {
            format!("REPLACE INTO {scratch} ({columns}) VALUES {values}")
        })?;
        self.run("ROLLBACK")
    }
}

//! MySQL and MariaDB. A statement of many rows applies them in order, so neighbours that do the same share one.

mod catalogue;
mod errors;

use std::time::Duration;

use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, OptsBuilder, Value};
use polybolt_config::{Server, TableName, TlsMode};
use polybolt_core::Secret;

use crate::error::{Cure, Result, SqlError};
use crate::rows::{Datum, Row};
use crate::session::{CONNECT_TIMEOUT, Dialect, GRACE, Session, list, sum};
use crate::shape::{Role, Shape};
use crate::table::Table;
use crate::tls;

const DIALECT: Dialect = Dialect::Mysql;
const MOST_PARAMETERS: usize = 65_535;
const MOST_ROWS: usize = 1024;
const STATEMENT_BYTES: usize = 1 << 20;
/// What a packet needs besides its values.
const PACKET_OVERHEAD: usize = 512;

pub struct Mysql {
    connection: Conn,
    /// The most that one statement's values may take.
    largest_values: usize,
    /// The table of which this connection has an empty twin.
    twin_of: Option<Table>,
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
                        if mode == TlsMode::Prefer =>
                    {
                        Conn::new(options)
                    }
                    secured => secured,
                }
            }
        }?;
        let seconds = timeout.as_secs();
        // Hanging up on an idle host frees the locks of one that has frozen.
        let idle = if fenced { format!(", wait_timeout = {seconds}") } else { String::new() };
        connection.query_drop(format!(
            "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, \
             sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', \
             innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}{idle}"
        ))?;
        let packet: Option<usize> = connection.query_first("SELECT @@max_allowed_packet")?;
        let largest_values = packet.unwrap_or(STATEMENT_BYTES).saturating_sub(PACKET_OVERHEAD);
        Ok(Self { connection, largest_values, twin_of: None })
    }

    /// Runs `statement` over the rows, some at a time. It is given a list of parameters for each.
    fn in_chunks(
        &mut self,
        shape: &Shape,
        slots: &[usize],
        mut rows: &[Row<'_>],
        statement: impl Fn(&str) -> String,
    ) -> Result<()> {
        let marks = list(slots.iter().map(|&at| shape.slots[at].column.conversion.clone()), ", ");
        let statement = |count| statement(&vec![format!("({marks})"); count].join(", "));
        if rows.is_empty() {
            self.connection.prep(statement(1))?;
        }
        while let Some(first) = rows.first() {
            if first.size() > self.largest_values {
                let why = "the row is larger than the server's max_allowed_packet";
                return Err(SqlError::of(Cure::DropRow, why));
            }
            let mut room = STATEMENT_BYTES.min(self.largest_values);
            let fitting = rows.iter().take(MOST_ROWS.min(MOST_PARAMETERS / slots.len()));
            let fitting =
                fitting.map_while(|row| room.checked_sub(row.size()).map(|left| room = left));
            // Powers of two keep the prepared statements few.
            let (chunk, rest) = rows.split_at(1 << fitting.count().max(1).ilog2());
            let values = chunk.iter().flat_map(|row| slots.iter().map(|&at| bound(row.get(at))));
            self.connection.exec_drop(statement(chunk.len()), values.collect::<Vec<_>>())?;
            rows = rest;
        }
        Ok(())
    }

    fn insert(&mut self, table: &Table, shape: &Shape, rows: &[Row<'_>]) -> Result<()> {
        let (name, columns) = (DIALECT.table(&table.name), shape.column_list(DIALECT));
        let update = on_duplicate_key(table, shape);
        self.in_chunks(shape, &Vec::from_iter(0..shape.slots.len()), rows, |values| {
            format!("INSERT INTO {name} ({columns}) VALUES {values} {update}")
        })
    }

    fn delete(&mut self, table: &Table, shape: &Shape, rows: &[Row<'_>]) -> Result<()> {
        let (name, key) = (DIALECT.table(&table.name), shape.key_list(DIALECT));
        self.in_chunks(shape, &Vec::from_iter(shape.key().map(|(at, _)| at)), rows, |values| {
            format!("DELETE FROM {name} WHERE ({key}) IN ({values})")
        })
    }

    fn make_twin(&mut self, table: &Table, twin: &str) -> Result<()> {
        let name = DIALECT.table(&table.name);
        self.run(&format!("DROP TEMPORARY TABLE IF EXISTS {twin}"))?;
        // A view, or a table with partitions or a full-text index, lends only its columns.
        self.run(&format!("CREATE TEMPORARY TABLE {twin} LIKE {name}")).or_else(|_| {
            self.run(&format!("CREATE TEMPORARY TABLE {twin} SELECT * FROM {name} LIMIT 0"))
        })?;
        self.twin_of = Some(table.clone());
        Ok(())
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
        .tcp_connect_timeout(Some(timeout.min(CONNECT_TIMEOUT)))
        .read_timeout(Some(timeout + GRACE))
        .write_timeout(Some(timeout + GRACE)))
}

fn on_duplicate_key(table: &Table, shape: &Shape) -> String {
    let names = || shape.key().map(|(_, slot)| DIALECT.quote(&slot.column.name));
    let Some(first) = names().next() else { return String::new() };
    // A clash on any unique index makes an update, which would overwrite another key's row. The subquery is an error.
    let same_key = list(names().map(|name| format!("{name} <=> VALUES({name})")), " AND ");
    let guard = match table.unique_keys.iter().all(|key| shape.is_key(key)) && !table.is_view {
        true => format!("{first} = {first}"),
        false => format!("{first} = IF({same_key}, {first}, (SELECT NULL UNION ALL SELECT NULL))"),
    };
    let assignments = shape.assignments(DIALECT, |slot, name| match slot.role {
        Role::Add => sum(name, &format!("VALUES({name})")),
        Role::Key | Role::Replace => format!("VALUES({name})"),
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

impl Session for Mysql {
    fn dialect(&self) -> Dialect {
        DIALECT
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.query_drop(sql)?)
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

    fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        let largest_value = self.largest_values;
        catalogue::describe(self, name, largest_value)
    }

    fn begin(&mut self) -> Result<()> {
        self.run("START TRANSACTION")
    }

    fn write(&mut self, table: &Table, shape: &Shape, rows: &[Row<'_>]) -> Result<()> {
        if rows.is_empty() {
            self.insert(table, shape, rows)?;
            return shape.delete_when.as_ref().map_or(Ok(()), |_| self.delete(table, shape, rows));
        }
        rows.chunk_by(|one, other| one.deletes == other.deletes).try_for_each(|run| {
            if run[0].deletes {
                self.delete(table, shape, run)
            } else {
                self.insert(table, shape, run)
            }
        })
    }

    /// Writes to an empty twin of the table, and rolls that back.
    fn trial(&mut self, table: &Table, shape: &Shape, rows: &[Row<'_>]) -> Result<()> {
        let twin =
            DIALECT.table(&TableName { name: "polybolt_trial".into(), ..table.name.clone() });
        if self.twin_of.as_ref() != Some(table) {
            self.make_twin(table, &twin)?;
        }
        let kept: Vec<_> = rows.iter().copied().filter(|row| !row.deletes).collect();
        let columns = shape.column_list(DIALECT);
        self.begin()?;
        self.in_chunks(shape, &Vec::from_iter(0..shape.slots.len()), &kept, |values| {
            format!("REPLACE INTO {twin} ({columns}) VALUES {values}")
        })?;
        self.run("ROLLBACK")
    }
}

//! PostgreSQL. The asynchronous client is used so that every wait can have a timeout.

mod catalogue;
mod connect;
mod errors;
mod statements;

use std::io::Cursor;
use std::pin::pin;
use std::time::Duration;

use futures_util::SinkExt;
use polybolt_config::{Server, TableName};
use tokio::runtime::{self, Runtime};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error};

use crate::dialect::SqlDialect;
use crate::error::{ErrorClass, Result, SqlError};
use crate::mapping::RowMapping;
use crate::replica::Stored;
use crate::rows::{Datum, SqlRow};
use crate::session::{GRACE, SqlSession};
use crate::table::SqlTable;

/// Small enough that the server reads one piece while the next is made.
const COPY_PIECE: usize = 64 << 10;

pub struct Postgres {
    client: Client,
    runtime: Runtime,
    timeout: Duration,
    fenced: bool,
}

impl Postgres {
    pub fn connect(server: &Server, timeout: Duration, fenced: bool) -> Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| SqlError::new(ErrorClass::Transient, error))?;
        let client = connect::to_any_host(&runtime, server, timeout)?;
        Ok(Self { client, runtime, timeout, fenced })
    }

    fn wait<T>(&self, answer: impl Future<Output = Result<T, Error>>) -> Result<T> {
        wait(&self.runtime, self.timeout + GRACE, answer)
    }

    fn copy(&self, statement: &str, rows: &[SqlRow<'_>]) -> Result<()> {
        self.wait(async {
            let mut sink = pin!(self.client.copy_in(statement).await?);
            let mut rows = rows.iter().peekable();
            while rows.peek().is_some() {
                let mut piece = Vec::with_capacity(COPY_PIECE + 1024);
                while let Some(row) = rows.next_if(|_| piece.len() < COPY_PIECE) {
                    copy_line(*row, &mut piece);
                }
                sink.send(Cursor::new(piece)).await?;
                // Lets the connection's task, which shares this thread, put it on the wire.
                tokio::task::yield_now().await;
            }
            sink.finish().await?;
            Ok(())
        })
    }

    /// Runs a statement whose parameters are arrays of text: one for each of `slots`, and then `deletes`.
    fn with_arrays(
        &self,
        statement: &str,
        bindings: impl Iterator<Item = usize>,
        rows: &[SqlRow<'_>],
    ) -> Result<Vec<tokio_postgres::Row>> {
        let mut text = Vec::new();
        let mut append = |datum: Datum<'_>| {
            let start = text.len();
            (datum != Datum::Null).then(|| {
                datum.write_text(&mut text);
                start..text.len()
            })
        };
        let spans: Vec<Vec<_>> = bindings
            .map(|binding| rows.iter().map(|row| append(row.get(binding))).collect())
            .collect();
        let text = String::from_utf8_lossy(&text);
        let arrays: Vec<Vec<Option<&str>>> = (spans.into_iter())
            .map(|array| array.into_iter().map(|span| text.get(span?)).collect())
            .collect();
        let deletes: Vec<bool> = rows.iter().map(|row| row.deletes).collect();
        let mut parameters: Vec<(&(dyn ToSql + Sync), Type)> = Vec::new();
        parameters.extend(arrays.iter().map(|array| (array as _, Type::TEXT_ARRAY)));
        parameters.push((&deletes, Type::BOOL_ARRAY));
        self.wait(self.client.query_typed(statement, &parameters))
    }
}

fn wait<T>(
    runtime: &Runtime,
    limit: Duration,
    answer: impl Future<Output = Result<T, Error>>,
) -> Result<T> {
    let answer = runtime.block_on(async { tokio::time::timeout(limit, answer).await });
    Ok(answer.map_err(|_| SqlError::NoAnswer(limit.as_secs()))??)
}

/// A line of `COPY`'s text format.
fn copy_line(row: SqlRow<'_>, out: &mut Vec<u8>) {
    let is_special = |byte: &u8| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r');
    for datum in row.iter() {
        match datum {
            Datum::Null => out.extend_from_slice(br"\N"),
            Datum::Text(text) if text.iter().fold(false, |any, byte| any | is_special(byte)) => {
                for &byte in text {
                    match byte {
                        b'\\' => out.extend_from_slice(br"\\"),
                        b'\t' => out.extend_from_slice(br"\t"),
                        b'\n' => out.extend_from_slice(br"\n"),
                        b'\r' => out.extend_from_slice(br"\r"),
                        plain => out.push(plain),
                    }
                }
            }
            Datum::Bytes(_) => {
                out.push(b'\\');
                datum.write_text(out);
            }
            _ => datum.write_text(out),
        }
        out.push(b'\t');
    }
    out.pop();
    out.push(b'\n');
}

impl SqlSession for Postgres {
    fn dialect(&self) -> SqlDialect {
        SqlDialect::Postgres
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.wait(self.client.batch_execute(sql))
    }

    fn run_counting(&mut self, sql: &str) -> Result<usize> {
        Ok(self.wait(self.client.execute_typed(sql, &[]))? as usize)
    }

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        let parameters: Vec<(&(dyn ToSql + Sync), Type)> =
            parameters.iter().map(|text| (text as _, Type::TEXT)).collect();
        let texts = |row: &tokio_postgres::Row| -> Result<Vec<String>> {
            let text = |at| Ok(row.try_get::<_, Option<String>>(at)?.unwrap_or_default());
            (0..row.len()).map(text).collect()
        };
        self.wait(self.client.query_typed(sql, &parameters))?.iter().map(texts).collect()
    }

    /// Runs in a transaction to get its timeout. A server that waits for a lock does not notice that we have
    /// disconnected.
    fn describe(&mut self, name: &TableName) -> Result<Option<SqlTable>> {
        self.begin()?;
        let table = catalogue::describe(self, name)?;
        self.run("ROLLBACK")?;
        Ok(table)
    }

    /// The settings last only for the transaction, as a connection pooler needs. The timeouts free the locks of a
    /// frozen host.
    fn begin(&mut self) -> Result<()> {
        let milliseconds = self.timeout.as_millis().min(i32::MAX as u128);
        self.run(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; \
             SET LOCAL statement_timeout = {milliseconds}; \
             SET LOCAL idle_in_transaction_session_timeout = {milliseconds}; \
             SET LOCAL jit = off; \
             SELECT set_config('synchronous_commit', 'local', true) \
             WHERE current_setting('synchronous_commit') = 'off'"
        ))
    }

    fn write(&mut self, table: &SqlTable, mapping: &RowMapping, rows: &[SqlRow<'_>]) -> Result<()> {
        // No timeout ends a `COPY` whose client has frozen, so it could keep that host's successor waiting for ever.
        if table.takes_copy && !mapping.has_key() && !self.fenced {
            return self.copy(&statements::copy(table, mapping), rows);
        }
        let deleting: Vec<_> = rows.iter().copied().filter(|row| row.deletes).collect();
        let deletes = mapping.delete_when.is_some() && (rows.is_empty() || !deleting.is_empty());
        if deletes {
            let key = mapping.key().map(|(at, _)| at);
            self.with_arrays(&statements::delete(table, mapping), key, &deleting)?;
        }
        let statement = statements::insert(table, mapping, deletes);
        self.with_arrays(&statement, 0..mapping.bindings.len(), rows)?;
        Ok(())
    }

    fn update(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<usize> {
        let statement = statements::update(table, mapping);
        Ok(self.with_arrays(&statement, 0..mapping.bindings.len(), rows)?.len())
    }

    fn read(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        key: SqlRow<'_>,
    ) -> Result<Option<Vec<Stored>>> {
        let bindings = mapping.key().map(|(at, _)| at);
        let found = self.with_arrays(&statements::select(table, mapping), bindings, &[key])?.pop();
        let cells = |row: tokio_postgres::Row| -> Result<Vec<Stored>> {
            let cell = |at| Ok(row.try_get::<_, Option<_>>(at)?.map_or(Stored::Null, Stored::Text));
            (0..row.len()).map(cell).collect()
        };
        found.map(cells).transpose()
    }

    fn validate(
        &mut self,
        table: &SqlTable,
        mapping: &RowMapping,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        let (statement, checks) = statements::validate(table, mapping);
        let answer = self.with_arrays(&statement, 0..mapping.bindings.len(), rows)?;
        let broken = |&(at, _): &(usize, _)| {
            answer.first().is_some_and(|row| matches!(row.try_get(at), Ok(Some(false))))
        };
        match checks.into_iter().enumerate().find(broken) {
            Some((_, name)) => Err(SqlError::new(
                ErrorClass::BadRow,
                format!("it violates check constraint {name:?}"),
            )),
            None => Ok(()),
        }
    }
}

//! What the topology says about one SQL sink, and the check of that against the real table.

use polybolt_config::SqlConfig;

use crate::error::{Result, SqlError};
use crate::mapping::{Inputs, TableMapping};
use crate::session::SqlSession;
use crate::table::SqlTable;

pub struct SqlSinkSpec {
    pub config: SqlConfig,
    pub inputs: Inputs,
    /// Under `exactly_once`, the names of the topology and the sink.
    pub owner: Option<[String; 2]>,
}

impl SqlSinkSpec {
    /// Reads the definition of the sink's table. A missing table is an error.
    pub fn describe_table(&self, session: &mut dyn SqlSession) -> Result<SqlTable> {
        let name = &self.config.table;
        session.describe(name)?.ok_or_else(|| SqlError::NoTable(name.clone()))
    }

    /// Maps the fields to the columns, then runs each statement with no rows to check that it is allowed.
    pub fn dry_run(&self, session: &mut dyn SqlSession, table: SqlTable) -> Result<TableMapping> {
        let mappings = self.inputs.mappings(&self.config, &table)?;
        session.begin()?;
        for mapping in &mappings {
            mapping.write(session, &table, &[])?;
        }
        session.run("ROLLBACK")?;
        Ok(TableMapping { table, mappings })
    }
}

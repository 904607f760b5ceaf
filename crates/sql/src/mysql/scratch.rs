//! An empty, temporary copy of a table, in which rows are tried before their batch commits.

use super::DIALECT;
use crate::error::{ErrorClass, Result};
use crate::session::SqlSession;
use crate::table::SqlTable;

/// A server may demand a primary key. Rows are tried by `REPLACE`, so all may have the same.
const KEY: &str = "polybolt_row INT NOT NULL DEFAULT 0 PRIMARY KEY";

/// Makes the most faithful copy that the server allows.
pub fn create(session: &mut dyn SqlSession, table: &SqlTable, scratch: &str) -> Result<()> {
    let name = DIALECT.table(&table.name);
    let is_refused =
        |made: &Result<()>| made.as_ref().is_err_and(|e| e.class() == ErrorClass::Fatal);
    session.run(&format!("DROP TEMPORARY TABLE IF EXISTS {scratch}"))?;
    // This fails for a view, and for a table with partitions, compression or a full-text index.
    let mut made = session.run(&format!("CREATE TEMPORARY TABLE {scratch} LIKE {name}"));
    if is_refused(&made) && !table.is_view {
        made = session.select(&format!("SHOW CREATE TABLE {name}"), &[]).and_then(|mut shown| {
            let [_, definition] = shown.pop().unwrap_or_default();
            session.run(&format!("CREATE TEMPORARY TABLE {scratch} {}", temporary(&definition)))
        });
    }
    if is_refused(&made) {
        // Only the columns.
        made = session
            .run(&format!("CREATE TEMPORARY TABLE {scratch} ({KEY}) SELECT * FROM {name} LIMIT 0"));
    }
    made
}

/// What a temporary table may have of a definition. The server shows each column, index and constraint on a line of its
/// own, and then the table's options.
fn temporary(definition: &str) -> String {
    let mut lines = definition.lines().skip(1).peekable();
    let is_allowed = |part: &&str| {
        let is_foreign_key = part.starts_with("CONSTRAINT ") && part.contains("` FOREIGN KEY (`");
        !is_foreign_key && !part.starts_with("FULLTEXT ") && !part.starts_with("SPATIAL ")
    };
    let parts = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with(')')));
    let mut parts: Vec<_> =
        parts.map(|line| line.trim().trim_end_matches(',')).filter(is_allowed).collect();
    if !parts.iter().any(|part| part.starts_with("PRIMARY KEY ")) {
        parts.push(KEY);
    }
    let options = lines.next().unwrap_or_default().split(" COMMENT=").next().unwrap_or_default();
    let is_about_text = |word: &&str| word.starts_with("CHARSET=") || word.starts_with("COLLATE=");
    let options: Vec<_> = options.split(' ').filter(is_about_text).collect();
    format!("({}) {}", parts.join(", "), options.join(" "))
}

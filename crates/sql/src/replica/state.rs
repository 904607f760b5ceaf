//! The table in which replicas keep what orders their changes. docs/debezium.md gives its format.

use std::collections::{BTreeSet, HashMap};

use polybolt_config::TableName;
use serde::{Deserialize, Serialize};

use super::error::ReplicaError;
use super::position::Position;
use super::row::{Row, Stored};
use super::writes::{self, rows};
use crate::dialect::{SqlDialect, list};
use crate::error::{ErrorClass, Result, SqlError};
use crate::mapping::{Binding, ColumnRole, RowMapping};
use crate::session::SqlSession;
use crate::table::{Column, ColumnType, SqlTable};

const TABLE: &str = "polybolt_replicas";
const VERSION: i64 = 1;
/// The id of the entry for the replica as a whole.
const HEAD: &str = "table";
/// How many entries one statement reads or prunes.
const PAGE: usize = 2000;
/// How long a replay can still need a deleted key or a moved row: as long as Kafka keeps records by default.
const KEPT_MS: i64 = 7 * 24 * 3_600_000;
const PRUNE_INTERVAL_MS: i64 = 60_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Table(Head),
    Key(KeyState),
    Move(Move),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Head {
    truncated: Option<Position>,
    pruned_ms: i64,
    /// A move that was waited for when the entries were last pruned.
    awaited: Option<String>,
}

/// A key's last change.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeyState {
    pub key: Row,
    pub at: Position,
    pub standing: Standing,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Stored,
    Deleted,
    /// The row lacks values that the move `on` will bring. It is not in the table yet.
    Waiting {
        row: Row,
        on: String,
    },
}

/// A change of key, of which at least one half has come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Move {
    at: Position,
    /// Set once the old key's delete has come.
    pub old: Option<OldRow>,
    /// The ids of the keys that wait for it.
    pub waiting: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OldRow {
    /// `None` if the old key had no row.
    pub row: Option<Row>,
    /// The earlier move for which that row was still waiting.
    pub on: Option<String>,
}

pub fn key_id(key: &Row) -> String {
    let digest = openssl::sha::sha256(&serde_json::to_vec(key).unwrap_or_default());
    format!("key{:032x}", u128::from_be_bytes(std::array::from_fn(|at| digest[at])))
}

pub fn move_id(at: &Position) -> String {
    format!("move{}at{}", at.offset.unwrap_or(0), at.ms.unwrap_or(0))
}

/// It is in the same schema as the replica, so that both are backed up and restored together.
fn name_beside(replica: &SqlTable) -> TableName {
    TableName { schema: replica.name.schema.clone(), name: TABLE.into() }
}

/// Creates the table if it is missing.
pub fn create_table(session: &mut dyn SqlSession, replica: &SqlTable) -> Result<()> {
    let (name, dialect) = (name_beside(replica), session.dialect());
    let (text, inner_index) = match dialect {
        SqlDialect::Mysql => ("LONGTEXT", ", INDEX (table_name, expires_ms)"),
        _ => ("TEXT", ""),
    };
    let columns = format!(
        "table_name VARCHAR(255) NOT NULL, entry VARCHAR(64) NOT NULL, version INTEGER NOT NULL, \
         state {text} NOT NULL, expires_ms BIGINT, PRIMARY KEY (table_name, entry){inner_index}"
    );
    if session.create_table(&name, &columns)? && inner_index.is_empty() {
        session.run(&format!(
            "CREATE INDEX IF NOT EXISTS {TABLE}_expiry ON {} (table_name, expires_ms) \
             WHERE expires_ms IS NOT NULL",
            dialect.table(&name)
        ))?;
    }
    Ok(())
}

/// One replica's entries, within one transaction.
pub struct State {
    table: SqlTable,
    mapping: RowMapping,
    replica: TableName,
    head: Head,
    /// Those that have been read or set. One that is known to be absent is `None`.
    entries: HashMap<String, Option<Entry>>,
    changed: BTreeSet<String>,
    now_ms: i64,
}

impl State {
    /// Locks the replica's head until the transaction ends, so that hosts with different partitions take turns.
    pub fn lock(session: &mut dyn SqlSession, replica: &SqlTable) -> Result<Self> {
        let dialect = session.dialect();
        let (table, mapping) = definition(name_beside(replica), dialect);
        let mut state = Self {
            table,
            mapping,
            replica: replica.name.clone(),
            head: Head::default(),
            entries: HashMap::new(),
            changed: BTreeSet::new(),
            now_ms: jiff::Timestamp::now().as_millisecond(),
        };
        let lock = if dialect == SqlDialect::Sqlite { "" } else { "FOR UPDATE" };
        match state.select(session, &format!("entry = '{HEAD}' {lock}"))?.pop() {
            Some((_, Entry::Table(head))) => state.head = head,
            _ => state.insert_head(session)?,
        }
        Ok(state)
    }

    fn insert_head(&self, session: &mut dyn SqlSession) -> Result<()> {
        let mut mapping = self.mapping.subset(|_| true);
        mapping.bindings.iter_mut().for_each(|binding| binding.role = ColumnRole::Replace);
        let row = self.row(HEAD, Some(&Entry::Table(self.head.clone())));
        session.write(&self.table, &mapping, &rows(&mapping, false, [&row]).all()).map_err(
            |error| {
                match error.class() {
                    // Another host has made it meanwhile.
                    ErrorClass::BadRow => SqlError::new(ErrorClass::Transient, error),
                    _ => error,
                }
            },
        )
    }

    /// The position of the latest truncate.
    pub fn truncated(&self) -> Option<Position> {
        self.head.truncated
    }

    /// Reads many entries at once, so that later look-ups need no query.
    pub fn fetch(
        &mut self,
        session: &mut dyn SqlSession,
        ids: impl Iterator<Item = String>,
    ) -> Result<()> {
        let unknown = Vec::from_iter(ids.filter(|id| !self.entries.contains_key(id)));
        for ids in unknown.chunks(PAGE) {
            let found = self.select(
                session,
                &format!("entry IN ({})", list(ids.iter().map(|id| quoted(id)), ", ")),
            )?;
            self.entries.extend(ids.iter().map(|id| (id.clone(), None)));
            self.entries.extend(found.into_iter().map(|(id, entry)| (id, Some(entry))));
        }
        Ok(())
    }

    fn get(&mut self, session: &mut dyn SqlSession, id: &str) -> Result<Option<Entry>> {
        self.fetch(session, [id.to_owned()].into_iter())?;
        Ok(self.entries.get(id).cloned().flatten())
    }

    fn set(&mut self, id: &str, entry: Option<Entry>) {
        self.entries.insert(id.to_owned(), entry);
        self.changed.insert(id.to_owned());
    }

    pub fn key(&mut self, session: &mut dyn SqlSession, id: &str) -> Result<Option<KeyState>> {
        Ok(if let Some(Entry::Key(state)) = self.get(session, id)? { Some(state) } else { None })
    }

    pub fn set_key(&mut self, id: &str, state: KeyState) {
        self.set(id, Some(Entry::Key(state)));
    }

    /// The move of this id, or a new one at this position.
    pub fn moved(&mut self, session: &mut dyn SqlSession, id: &str, at: &Position) -> Result<Move> {
        Ok(match self.get(session, id)? {
            Some(Entry::Move(moved)) => moved,
            _ => Move { at: *at, old: None, waiting: BTreeSet::new() },
        })
    }

    pub fn set_move(&mut self, id: &str, moved: Move) {
        self.set(id, Some(Entry::Move(moved)));
    }

    /// Writes the entries that were set.
    pub fn save(&mut self, session: &mut dyn SqlSession) -> Result<()> {
        let (mut kept, mut gone) = (Vec::new(), Vec::new());
        for id in &self.changed {
            let entry = self.entries.get(id).and_then(Option::as_ref);
            if entry.is_some() { &mut kept } else { &mut gone }.push(self.row(id, entry));
        }
        if !gone.is_empty() {
            writes::delete(session, &self.table, &self.mapping, &gone)?;
        }
        if !kept.is_empty() {
            session.write(&self.table, &self.mapping, &rows(&self.mapping, false, &kept).all())?;
        }
        self.changed.clear();
        self.entries.clear();
        Ok(())
    }

    fn save_head(&mut self, session: &mut dyn SqlSession) -> Result<()> {
        self.set(HEAD, Some(Entry::Table(self.head.clone())));
        self.save(session)
    }

    /// Forgets all that is not later than a truncate, and gives `keep` the keys of the later rows, a page at a time.
    pub fn truncate(
        &mut self,
        session: &mut dyn SqlSession,
        at: &Position,
        mut keep: impl FnMut(&mut dyn SqlSession, &[Row]) -> Result<()>,
    ) -> Result<()> {
        let mut after = Some(String::new());
        while let Some(last) = after {
            let condition = format!("entry > {} ORDER BY entry LIMIT {PAGE}", quoted(&last));
            let page = self.select(session, &condition)?;
            after = page.get(PAGE - 1).map(|(id, _)| id.clone());
            let mut later = Vec::new();
            for (id, entry) in page {
                match entry {
                    Entry::Key(KeyState { at: written, .. })
                    | Entry::Move(Move { at: written, .. })
                        if !at.precedes(&written) =>
                    {
                        self.set(&id, None);
                    }
                    Entry::Key(KeyState { key, standing: Standing::Stored, .. }) => later.push(key),
                    _ => {}
                }
            }
            keep(session, &later)?;
            self.save(session)?;
        }
        self.head.truncated = Some(*at);
        self.save_head(session)
    }

    /// Now and then, deletes a page of the entries that have expired, and warns of rows that wait for long.
    pub fn prune(&mut self, session: &mut dyn SqlSession) -> Result<()> {
        if self.now_ms.abs_diff(self.head.pruned_ms) < PRUNE_INTERVAL_MS.unsigned_abs() {
            return Ok(());
        }
        let expired =
            self.select(session, &format!("expires_ms < {} LIMIT {PAGE}", self.now_ms))?;
        expired.iter().for_each(|(id, _)| self.set(id, None));
        if expired.len() < PAGE {
            let awaited =
                "entry > 'move' AND entry < 'n' AND expires_ms IS NULL ORDER BY entry LIMIT 1";
            let awaited = self.select(session, awaited)?.pop().map(|(id, _)| id);
            if let Some(id) = awaited.as_ref().filter(|_| awaited == self.head.awaited) {
                tracing::warn!(
                    "a row whose key has changed is not in {} yet, since the delete of its old key \
                     has not come: see the entry {id} in {}",
                    self.replica,
                    self.table.name,
                );
            }
            self.head = Head { pruned_ms: self.now_ms, awaited, ..self.head };
        }
        self.save_head(session)
    }

    fn select(
        &self,
        session: &mut dyn SqlSession,
        condition: &str,
    ) -> Result<Vec<(String, Entry)>> {
        let dialect = session.dialect();
        let text = if dialect == SqlDialect::Mysql { "CHAR" } else { "TEXT" };
        let query = format!(
            "SELECT entry, CAST(version AS {text}), state FROM {} WHERE table_name = {} AND {condition}",
            dialect.table(&self.table.name),
            dialect.parameter(1),
        );
        let parse = |[entry, version, state]: [String; 3]| {
            let table = || self.table.name.clone();
            if version.parse() != Ok(VERSION) {
                return Err(ReplicaError::Version { table: table(), version }.into());
            }
            match serde_json::from_str(&state) {
                Ok(state) => Ok((entry, state)),
                Err(source) => Err(ReplicaError::Damaged { table: table(), entry, source }.into()),
            }
        };
        session.select(&query, &[&self.replica.name])?.into_iter().map(parse).collect()
    }

    fn row(&self, id: &str, entry: Option<&Entry>) -> Row {
        let expires = matches!(
            entry,
            Some(Entry::Key(KeyState { standing: Standing::Deleted, .. }))
                | Some(Entry::Move(Move { old: Some(_), .. }))
        );
        let cells = [
            Stored::Text(self.replica.name.clone()),
            Stored::Text(id.to_owned()),
            Stored::Int(VERSION),
            Stored::Text(serde_json::to_string(&entry).unwrap_or_default()),
            if expires { Stored::Int(self.now_ms + KEPT_MS) } else { Stored::Null },
        ];
        self.mapping.bindings.iter().map(|binding| binding.column.name.clone()).zip(cells).collect()
    }
}

/// An id as a literal. Ours have only letters and digits, but one that was read back may have been tampered with.
fn quoted(id: &str) -> String {
    format!("'{}'", id.replace(|letter: char| !letter.is_ascii_alphanumeric(), ""))
}

/// The table as far as writing needs it. It cannot be described while a transaction is open.
fn definition(name: TableName, dialect: SqlDialect) -> (SqlTable, RowMapping) {
    let bind = |(name, declared, role): (&str, &str, ColumnRole)| {
        let conversion = match dialect {
            SqlDialect::Postgres => format!("(?::{declared})"),
            _ => "?".into(),
        };
        let column = Column {
            name: name.into(),
            declared: declared.into(),
            kind: ColumnType::text(false),
            conversion,
            not_null: false,
            has_default: false,
            generated: false,
            needs_validation: false,
        };
        Binding { field: 0, column, role, epoch: None, round: false, nullable: true }
    };
    let bindings = [
        ("table_name", "text", ColumnRole::Key),
        ("entry", "text", ColumnRole::Key),
        ("version", "integer", ColumnRole::Replace),
        ("state", "text", ColumnRole::Replace),
        ("expires_ms", "bigint", ColumnRole::Replace),
    ];
    let table = SqlTable {
        name,
        columns: Vec::new(),
        unique_keys: Vec::new(),
        checks: Vec::new(),
        rewrites_rows: false,
        is_view: false,
        takes_copy: false,
    };
    (table, RowMapping { bindings: bindings.map(bind).into(), delete_when: None, replica: None })
}

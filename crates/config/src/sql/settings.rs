//! The settings of a SQL sink.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use polybolt_core::Secret;
use polybolt_core::plan::PathSegment;
use polybolt_formats::Predicate;

/// A sink that writes to a table. Its `key`, `add`, `casts` and `round` name fields that its inputs have.
#[derive(Debug, Clone)]
pub struct SqlConfig {
    /// Where the table is.
    pub database: Database,
    /// The table.
    pub table: TableName,
    /// The columns of a unique key, if rows are upserted.
    pub key: Vec<String>,
    /// Columns that an upsert adds to.
    pub add: Vec<String>,
    /// Columns that are given times as numbers.
    pub casts: Vec<(String, Epoch)>,
    /// Columns whose values may lose digits.
    pub round: Vec<String>,
    /// A tuple that passes all of these, if there are any, deletes its key's row.
    pub delete_when: Vec<FieldTest>,
    /// Whether it applies the change events of inputs that have them. Then `key`, `casts` and `round` name columns.
    pub is_replica: bool,
    /// How such events write decimals, if they have no schema to say so.
    pub decimals: Option<DecimalText>,
    /// How long one answer of the database may take.
    pub timeout: Duration,
}

/// A database.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Database {
    /// An absolute path.
    Sqlite(PathBuf),
    /// PostgreSQL.
    Postgres(Server),
    /// MySQL or MariaDB.
    Mysql(Server),
}

/// How a message names it, with no credentials.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (product, server) = match self {
            Self::Sqlite(path) => return write!(f, "SQLite at {}", path.display()),
            Self::Postgres(server) => ("PostgreSQL", server),
            Self::Mysql(server) => ("MySQL", server),
        };
        let hosts = server.hosts.iter().map(|(host, port)| match host {
            socket if socket.starts_with('/') => socket.clone(),
            v6 if v6.contains(':') => format!("[{v6}]:{port}"),
            _ => format!("{host}:{port}"),
        });
        write!(f, "{product} at {}", hosts.collect::<Vec<_>>().join(","))
    }
}

/// What a database's URL says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Server {
    /// Names with their ports; never empty. One that starts with `/` is the path of a socket.
    pub hosts: Vec<(String, u16)>,
    /// libpq's `hostaddr`: none, or for each host the address that saves looking it up.
    pub addresses: Vec<IpAddr>,
    /// Who logs in.
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// The database's name.
    pub database: Option<String>,
    /// How the connection is secured.
    pub tls: SqlTls,
    /// Further parameters, by libpq's names or those of MySQL's client library.
    pub options: Vec<(&'static str, String)>,
}

impl Server {
    /// The value of one of the further parameters.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(given, _)| *given == name).map(|(_, value)| value.as_str())
    }
}

/// How a connection to a database is secured.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SqlTls {
    /// What is demanded of the server.
    pub mode: TlsMode,
    /// The certificates to trust; with none, the system's.
    pub roots: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// The password of that key.
    pub key_password: Option<Secret>,
}

/// What is demanded of a server, from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsMode {
    /// No TLS.
    Disable,
    /// TLS only if the server refuses a connection without it.
    Allow,
    /// TLS if the server takes it.
    #[default]
    Prefer,
    /// TLS, with any certificate.
    Require,
    /// A certificate from a trusted issuer.
    VerifyCa,
    /// One that also names the host.
    VerifyFull,
}

/// A table's name, unquoted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableName {
    /// With none, the connection's default.
    pub schema: Option<String>,
    /// The name within the schema.
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "`{schema}.{}`", self.name),
            None => write!(f, "`{}`", self.name),
        }
    }
}

/// What a number counts since the start of 1970, in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Epoch {
    /// `epoch_days`.
    Days,
    /// `epoch_s`.
    Seconds,
    /// `epoch_ms`.
    Milliseconds,
    /// `epoch_us`.
    Microseconds,
    /// `epoch_ns`.
    Nanoseconds,
}

/// What the text of a decimal is, in JSON without its schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalText {
    /// `base64`: its digits as bytes, at the column's scale.
    Base64,
    /// `text`: the number.
    Digits,
}

/// One test of `delete_when`.
#[derive(Debug, Clone)]
pub struct FieldTest {
    /// The field.
    pub field: String,
    /// The path to a part of the field; empty for all of it.
    pub path: Vec<PathSegment>,
    /// The test.
    pub test: Predicate,
}

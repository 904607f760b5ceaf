//! A database's URL. It is read here, and not by a general parser, because libpq's form has several hosts, and because a
//! substituted password comes with its `@`, `/` and `#` unescaped. No error quotes any of it.

use std::path::Path;

use percent_encoding::percent_decode_str;
use polybolt_core::Secret;

use super::{Database, Server, TlsMode};

const POSTGRES_OPTIONS: &[&str] = &[
    "application_name",
    "channel_binding",
    "connect_timeout",
    "load_balance_hosts",
    "options",
    "sslnegotiation",
    "target_session_attrs",
];
const MYSQL_OPTIONS: &[&str] = &["enable_cleartext_plugin", "server_key_path"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("must start with `sqlite:`, `postgres://` or `mysql://`")]
    Scheme,
    #[error("must name a file that holds the table, as in `sqlite:data.db`")]
    NoFile,
    #[error("must name a host, as in `postgres://user:password@host:5432/database`")]
    NoHost,
    #[error("has a port that is not a number from 1 to 65535")]
    Port,
    #[error("has several hosts, which only PostgreSQL takes")]
    SeveralHosts,
    #[error("has a `%` escape that is not UTF-8 text")]
    Escape,
    #[error("has an `sslmode` other than disable, prefer, require, verify-ca and verify-full")]
    TlsMode,
    #[error("must have both `sslcert` and `sslkey`, or neither")]
    HalfIdentity,
    #[error(
        "has an unknown parameter (number {0}); it takes sslmode, sslrootcert, sslcert, sslkey, \
         sslpassword, user, password, host, port, dbname, {1}"
    )]
    Parameter(usize, String),
}

pub fn parse(url: &str, folder: &Path) -> Result<Database, UrlError> {
    let (scheme, rest) = url.trim().split_once(':').ok_or(UrlError::Scheme)?;
    match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
        ("sqlite", path) => match path.unwrap_or(rest) {
            "" | ":memory:" => Err(UrlError::NoFile),
            path => Ok(Database::Sqlite(folder.join(path).components().collect())),
        },
        ("postgres" | "postgresql", Some(rest)) => {
            server(rest, 5432, POSTGRES_OPTIONS, folder).map(Database::Postgres)
        }
        ("mysql" | "mariadb", Some(rest)) => match server(rest, 3306, MYSQL_OPTIONS, folder)? {
            server if server.hosts.len() > 1 => Err(UrlError::SeveralHosts),
            server => Ok(Database::Mysql(server)),
        },
        _ => Err(UrlError::Scheme),
    }
}

fn server(
    rest: &str,
    mut default_port: u16,
    options: &[&'static str],
    folder: &Path,
) -> Result<Server, UrlError> {
    let (credentials, rest) = split_credentials(rest);
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let given = |part| decode(part).map(|part| Some(part).filter(|part| !part.is_empty()));
    let mut server = Server {
        user: given(user)?,
        password: given(password)?.map(Secret::new),
        database: given(database)?,
        ..Server::default()
    };
    let mut hosts = decode(hosts)?;
    let mut mode = None;
    let mut certificate = None;
    let mut key = None;
    let mut system_roots = false;
    for (parameter, number) in query.split('&').filter(|part| !part.is_empty()).zip(1..) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = decode(value)?;
        match plain(name).as_str() {
            "user" => server.user = Some(value),
            "password" => server.password = Some(Secret::new(value)),
            "dbname" => server.database = Some(value),
            "host" | "socket" => hosts = value,
            "port" => default_port = port(&value)?,
            "sslmode" => mode = Some(tls_mode(&value)?),
            "sslrootcert" if value == "system" => system_roots = true,
            "sslrootcert" | "sslca" => server.tls.roots = Some(folder.join(value)),
            "sslcert" => certificate = Some(folder.join(value)),
            "sslkey" => key = Some(folder.join(value)),
            "sslpassword" => server.tls.key_password = Some(Secret::new(value)),
            name => {
                let known = options.iter().find(|option| plain(option) == name);
                let known = known.ok_or_else(|| UrlError::Parameter(number, options.join(", ")))?;
                server.options.push((known, value));
            }
        }
    }
    if certificate.is_some() != key.is_some() {
        return Err(UrlError::HalfIdentity);
    }
    server.tls.identity = certificate.zip(key);
    // Naming root certificates implies that the server is verified against them.
    server.tls.mode = match mode {
        None | Some(TlsMode::Require) if system_roots => TlsMode::VerifyFull,
        None | Some(TlsMode::Require) if server.tls.roots.is_some() => TlsMode::VerifyCa,
        mode => mode.unwrap_or_default(),
    };
    let hosts = hosts.split(',').map(|host| address(host, default_port));
    Ok(Server { hosts: hosts.collect::<Result<_, _>>()?, ..server })
}

/// The credentials end at the last `@` that is not in a parameter.
fn split_credentials(rest: &str) -> (&str, &str) {
    let starts_parameters = |&(at, _): &(usize, &str)| {
        let name = rest[at + 1..].split_once('=').map_or("", |(name, _)| name);
        name.len() >= 4 && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_' || c == '-')
    };
    let end = rest.match_indices('?').rfind(starts_parameters).map_or(rest.len(), |(at, _)| at);
    rest[..end].rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]))
}

fn address(text: &str, default_port: u16) -> Result<(String, u16), UrlError> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, digits)) if !text.ends_with(']') => (host, port(digits)?),
        _ => (text, default_port),
    };
    match host.trim_start_matches('[').trim_end_matches(']') {
        "" => Err(UrlError::NoHost),
        host => Ok((host.to_owned(), port)),
    }
}

fn port(digits: &str) -> Result<u16, UrlError> {
    digits.parse().ok().filter(|&port| port > 0).ok_or(UrlError::Port)
}

fn tls_mode(word: &str) -> Result<TlsMode, UrlError> {
    Ok(match plain(word).as_str() {
        "disable" | "disabled" => TlsMode::Disable,
        "allow" | "prefer" | "preferred" => TlsMode::Prefer,
        "require" | "required" => TlsMode::Require,
        "verifyca" => TlsMode::VerifyCa,
        "verifyfull" | "verifyidentity" => TlsMode::VerifyFull,
        _ => return Err(UrlError::TlsMode),
    })
}

/// PostgreSQL writes `sslmode=verify-ca` where MySQL writes `ssl-mode=VERIFY_CA`.
fn plain(word: &str) -> String {
    word.replace(['-', '_'], "").to_ascii_lowercase()
}

fn decode(part: &str) -> Result<String, UrlError> {
    percent_decode_str(part).decode_utf8().map(Into::into).map_err(|_| UrlError::Escape)
}

//! A database's URL. It is read here, and not by a general parser, because libpq's form has several hosts, and because a
//! substituted password comes with its `@`, `/` and `#` unescaped. No error quotes any of it.

use std::path::Path;

use percent_encoding::percent_decode_str;
use polybolt_core::Secret;

use super::{Database, Server, TlsMode};

/// A parameter's name, and the words that it takes. With none it takes any text.
type Parameter = (&'static str, &'static [&'static str]);

const TLS_VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const POSTGRES_OPTIONS: &[Parameter] = &[
    ("application_name", &[]),
    ("channel_binding", &["disable", "prefer", "require"]),
    ("client_encoding", &[]),
    ("connect_timeout", &[]),
    ("fallback_application_name", &[]),
    ("gssencmode", &["disable", "prefer"]),
    ("hostaddr", &[]),
    ("keepalives", &[]),
    ("keepalives_count", &[]),
    ("keepalives_idle", &[]),
    ("keepalives_interval", &[]),
    ("load_balance_hosts", &["disable", "random"]),
    ("options", &[]),
    ("ssl_max_protocol_version", TLS_VERSIONS),
    ("ssl_min_protocol_version", TLS_VERSIONS),
    ("sslcompression", &["0", "1"]),
    ("sslnegotiation", &["postgres", "direct"]),
    ("sslsni", &["0", "1"]),
    (
        "target_session_attrs",
        &["any", "read-write", "read-only", "primary", "standby", "prefer-standby"],
    ),
    ("tcp_user_timeout", &[]),
];
const MYSQL_OPTIONS: &[Parameter] = &[("enable_cleartext_plugin", &[]), ("server_key_path", &[])];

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
    #[error(
        "has an `sslmode` other than disable, allow, prefer, require, verify-ca and verify-full"
    )]
    TlsMode,
    #[error("has an `sslmode` that is too weak for `{0}`; use `sslmode={1}`")]
    WeakTlsMode(&'static str, &'static str),
    #[error("has a `{0}` other than {1}")]
    Word(&'static str, String),
    #[error("must have one port for all hosts, or one for each")]
    PortCount,
    #[error("must have one IP address in `hostaddr` for each host")]
    HostAddress,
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
    default_port: u16,
    options: &[Parameter],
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
    let hosts = hosts.split(',').map(host_and_port).collect::<Result<Vec<_>, _>>()?;
    let (mut hosts, mut ports): (Vec<_>, Vec<_>) = hosts.into_iter().unzip();
    let mut mode = None;
    let mut certificate = None;
    let mut key = None;
    let mut system_roots = false;
    for (parameter, number) in query.split('&').filter(|part| !part.is_empty()).zip(1..) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = decode(value)?;
        // As in libpq, an empty value stands for the default.
        let text = || Some(value.clone()).filter(|value| !value.is_empty());
        let path = || text().map(|path| folder.join(path));
        match plain(&decode(name)?).as_str() {
            "user" => server.user = text(),
            "password" => server.password = text().map(Secret::new),
            "dbname" => server.database = text(),
            "host" | "socket" => hosts = value.split(',').map(without_brackets).collect(),
            "port" => ports = value.split(',').map(port).collect::<Result<_, _>>()?,
            "sslmode" => mode = Some(tls_mode(&value)?),
            // JDBC's spelling, which libpq takes too.
            "ssl" if value == "true" => mode = Some(TlsMode::Require),
            "sslrootcert" if value == "system" => (system_roots, server.tls.roots) = (true, None),
            "sslrootcert" | "sslca" => (system_roots, server.tls.roots) = (false, path()),
            "sslcert" => certificate = path(),
            "sslkey" => key = path(),
            "sslpassword" => server.tls.key_password = text().map(Secret::new),
            name => {
                let Some(&(name, words)) = options.iter().find(|(known, _)| plain(known) == name)
                else {
                    let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
                    return Err(UrlError::Parameter(number, names.join(", ")));
                };
                if !words.is_empty() && !words.contains(&value.as_str()) {
                    return Err(UrlError::Word(name, words.join(", ")));
                }
                server.options.retain(|(earlier, _)| *earlier != name);
                server.options.extend(text().map(|value| (name, value)));
            }
        }
    }
    if certificate.is_some() != key.is_some() {
        return Err(UrlError::HalfIdentity);
    }
    server.tls.identity = certificate.zip(key);
    // Naming root certificates implies that the server is verified against them.
    server.tls.mode = match mode {
        None | Some(TlsMode::Require | TlsMode::VerifyFull) if system_roots => TlsMode::VerifyFull,
        // Anyone can get a certificate from one of the system's issuers, so only its name proves anything.
        Some(_) if system_roots => {
            return Err(UrlError::WeakTlsMode("sslrootcert=system", "verify-full"));
        }
        None | Some(TlsMode::Require) if server.tls.roots.is_some() => TlsMode::VerifyCa,
        mode => mode.unwrap_or_default(),
    };
    if server.option("sslnegotiation") == Some("direct") && server.tls.mode < TlsMode::Require {
        return Err(UrlError::WeakTlsMode("sslnegotiation=direct", "require"));
    }
    let addresses = server.option("hostaddr").into_iter().flat_map(|list| list.split(','));
    let addresses = addresses.map(|address| address.parse().or(Err(UrlError::HostAddress)));
    server.addresses = addresses.collect::<Result<_, _>>()?;
    if hosts == [""] && !server.addresses.is_empty() {
        hosts = server.addresses.iter().map(ToString::to_string).collect();
    }
    if hosts.iter().any(String::is_empty) {
        return Err(UrlError::NoHost);
    } else if ![0, hosts.len()].contains(&server.addresses.len()) {
        return Err(UrlError::HostAddress);
    } else if ![1, hosts.len()].contains(&ports.len()) {
        return Err(UrlError::PortCount);
    }
    let ports = ports.into_iter().cycle().map(|port| port.unwrap_or(default_port));
    Ok(Server { hosts: hosts.into_iter().zip(ports).collect(), ..server })
}

/// The credentials end at the last `@` that is not in a parameter.
fn split_credentials(rest: &str) -> (&str, &str) {
    let starts_parameters = |&(at, _): &(usize, &str)| {
        let name = rest[at + 1..].split_once('=').map_or("", |(name, _)| name);
        let is_long = name.len() >= 4 || name == "ssl";
        is_long && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_' || c == '-')
    };
    let end = rest.match_indices('?').rfind(starts_parameters).map_or(rest.len(), |(at, _)| at);
    rest[..end].rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]))
}

/// It is split before it is decoded, so that a socket's path may hold a `%3A`.
fn host_and_port(text: &str) -> Result<(String, Option<u16>), UrlError> {
    let split = text.rsplit_once(':').filter(|_| !text.ends_with(']'));
    let (host, digits) = split.unwrap_or((text, ""));
    Ok((decode(&without_brackets(host))?, port(digits)?))
}

fn without_brackets(host: &str) -> String {
    host.trim_start_matches('[').trim_end_matches(']').to_owned()
}

fn port(digits: &str) -> Result<Option<u16>, UrlError> {
    let number = || digits.parse().ok().filter(|&port| port > 0).ok_or(UrlError::Port);
    (!digits.is_empty()).then(number).transpose()
}

fn tls_mode(word: &str) -> Result<TlsMode, UrlError> {
    Ok(match plain(word).as_str() {
        "disable" | "disabled" => TlsMode::Disable,
        "allow" => TlsMode::Allow,
        "prefer" | "preferred" => TlsMode::Prefer,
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

//! Chooses a host, and whether to use TLS, as libpq does.
//!
//! The client library's own choice differs: it lets one silent host use up the time of all, knows no standbys, and
//! never tries again with the other answer about TLS.

use std::hash::{BuildHasher, Hash, RandomState};
use std::net::IpAddr;
use std::time::Duration;

use polybolt_config::{Server, TlsMode};
use postgres_openssl::MakeTlsConnector;
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, Error};

use super::wait;
use crate::dialect::list;
use crate::error::{ErrorClass, Result, SqlError};
use crate::session::CONNECT_TIMEOUT;
use crate::tls;

const STATE: &str = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool";

/// Tries the hosts in turn, until one is what `target_session_attrs` asks for, or refuses the login.
pub fn to_any_host(runtime: &Runtime, server: &Server, timeout: Duration) -> Result<Client> {
    let dialer = Dialer {
        runtime,
        server,
        config: config(server, timeout)?,
        tls: tls::for_postgres(server)?,
    };
    let passes = match server.option("target_session_attrs") {
        Some("prefer-standby") => vec!["standby", "any"],
        wanted => vec![wanted.unwrap_or("any")],
    };
    let mut failures = Vec::new();
    for wanted in passes {
        failures.clear();
        for host in dialer.in_order(Vec::from_iter(0..server.hosts.len())) {
            let (name, port) = &server.hosts[host];
            match dialer.to_any_address(host, wanted) {
                Err(error) if is_transient(&error) && server.hosts.len() > 1 => {
                    failures.push(format!("{name}:{port}: {error}"));
                }
                Err(error) if is_transient(&error) => failures.push(error.to_string()),
                outcome => return outcome,
            }
        }
    }
    Err(SqlError::new(ErrorClass::Transient, failures.join("; ")))
}

fn is_transient(error: &SqlError) -> bool {
    error.class() == ErrorClass::Transient
}

struct Dialer<'a> {
    runtime: &'a Runtime,
    server: &'a Server,
    /// All but the host and the use of TLS.
    config: Config,
    tls: MakeTlsConnector,
}

impl Dialer<'_> {
    /// How long one address may take to answer.
    fn limit(&self) -> Duration {
        self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT)
    }

    fn in_order<T: Hash>(&self, mut items: Vec<T>) -> Vec<T> {
        if self.server.option("load_balance_hosts") == Some("random") {
            let random = RandomState::new();
            items.sort_by_key(|item| random.hash_one(item));
        }
        items
    }

    fn to_any_address(&self, host: usize, wanted: &str) -> Result<Client> {
        let (name, port) = &self.server.hosts[host];
        let addresses = match self.server.addresses.get(host) {
            Some(given) => vec![Some(*given)],
            None if name.starts_with('/') => vec![None],
            None => {
                let found = async { Ok(tokio::net::lookup_host((name.as_str(), *port)).await) };
                let found = wait(self.runtime, self.limit(), found)?;
                let found = found.map_err(|error| SqlError::new(ErrorClass::Transient, error))?;
                found.map(|address| Some(address.ip())).collect()
            }
        };
        let mut outcome = Err(SqlError::new(ErrorClass::Transient, "the name has no address"));
        for address in self.in_order(addresses) {
            outcome = self.connect(host, address).and_then(|client| self.check(client, wanted));
            if !outcome.as_ref().is_err_and(is_transient) {
                break;
            }
        }
        outcome
    }

    /// A Unix socket has no address.
    fn connect(&self, host: usize, address: Option<IpAddr>) -> Result<Client> {
        let (mut config, (name, port)) = (self.config.clone(), &self.server.hosts[host]);
        config.host(name).port(*port);
        if let Some(address) = address {
            config.hostaddr(address);
        }
        let (first, second) = match self.server.tls.mode {
            // A socket is never encrypted, whatever the mode.
            _ if address.is_none() => (SslMode::Disable, None),
            TlsMode::Disable => (SslMode::Disable, None),
            TlsMode::Allow => (SslMode::Disable, Some((SslMode::Prefer, "with"))),
            TlsMode::Prefer => (SslMode::Prefer, Some((SslMode::Disable, "without"))),
            _ => (SslMode::Require, None),
        };
        let (refusal, (second, how)) = match (self.attempt(config.ssl_mode(first))?, second) {
            (Err(error), Some(second)) if may_depend_on_tls(&error) => (error.into(), second),
            (outcome, _) => return Ok(outcome?),
        };
        self.attempt(config.ssl_mode(second))?.map_err(|error| both(refusal, how, error.into()))
    }

    /// The outer error is a timeout.
    fn attempt(&self, config: &Config) -> Result<Result<Client, Error>> {
        let connected = async { Ok(config.connect(self.tls.clone()).await) };
        Ok(wait(self.runtime, self.limit(), connected)?.map(|(client, connection)| {
            self.runtime.spawn(connection);
            client
        }))
    }

    fn check(&self, client: Client, wanted: &str) -> Result<Client> {
        if wanted == "any" {
            return Ok(client);
        }
        let state = wait(self.runtime, self.limit(), client.query_typed_one(STATE, &[]))?;
        let (is_standby, is_read_only): (bool, bool) = (state.try_get(0)?, state.try_get(1)?);
        let fault = match wanted {
            "primary" if is_standby => "the server is a standby",
            "standby" if !is_standby => "the server is not a standby",
            "read-write" if is_read_only => "the session is read-only",
            "read-only" if !is_read_only => "the session is not read-only",
            _ => return Ok(client),
        };
        Err(SqlError::new(ErrorClass::Transient, fault))
    }
}

/// Whether the handshake failed, or the server refused the login.
fn may_depend_on_tls(error: &Error) -> bool {
    match error.as_db_error().map(|error| (error.code().code(), error.message())) {
        // PgBouncer has one code for all, and after another kind of refusal it may keep the next attempt waiting.
        Some(("08P01", said)) => said.contains("SSL required") || said.contains("login rejected"),
        Some((code, _)) => code.starts_with("28"),
        None => error.to_string().contains("TLS handshake"),
    }
}

/// The error of two attempts. If waiting may cure either, it may cure the whole.
fn both(first: SqlError, how: &str, second: SqlError) -> SqlError {
    if first.to_string() == second.to_string() {
        return second;
    }
    let class = if is_transient(&first) { first.class() } else { second.class() };
    SqlError::new(class, format!("{first}; and {how} TLS: {second}"))
}

fn config(server: &Server, timeout: Duration) -> Result<Config> {
    let options = server.options.iter().filter_map(|(name, value)| {
        let name = match *name {
            "keepalives_count" => "keepalives_retries",
            "channel_binding" | "connect_timeout" | "options" | "sslnegotiation" => name,
            "keepalives" | "keepalives_idle" | "keepalives_interval" | "tcp_user_timeout" => name,
            // The rest are seen to here, or change nothing: text is always sent as UTF-8, and never compressed.
            _ => return None,
        };
        Some(format!("{name}='{}'", value.replace('\\', r"\\").replace('\'', r"\'")))
    });
    let seconds = timeout.min(CONNECT_TIMEOUT).as_secs();
    let mut config: Config = format!("connect_timeout={seconds} {}", list(options, " ")).parse()?;
    let name = server.option("application_name").or(server.option("fallback_application_name"));
    config.application_name(name.unwrap_or("polybolt"));
    if let Some(user) = &server.user {
        config.user(user);
    }
    if let Some(password) = &server.password {
        config.password(password.expose());
    }
    if let Some(database) = &server.database {
        config.dbname(database);
    }
    Ok(config)
}

//! Tokens for SASL OAUTHBEARER, and for schema registries.
//!
//! Each token command has one refresher, whose thread runs it and hands the token to every client that uses it.
//! librdkafka's own refresh callback would run the command once for each client, and inside that client's poll.

mod command;
mod token;

use std::ffi::CString;
use std::ops::ControlFlow;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use polybolt_config::{Kafka, TokenCommand};
use polybolt_connector::{Backoff, lock, retry, spawn};
use polybolt_core::Secret;
use polybolt_formats::{BearerToken, TokenSource};
use slab::Slab;
use token::{Token, now_ms};

use crate::error::{KafkaError, OutageCause, PropertyError, Result, TokenError};
use crate::health::Health;
use crate::native::OAuthHandle;

const SHORTEST_WAIT: Duration = Duration::from_millis(500);
/// After the command has failed.
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(10));
/// A broker may still quote the token before the current one.
const REMEMBERED_TOKENS: usize = 2;

/// Refreshers last as long as the host, since clients come and go.
static REFRESHERS: Mutex<Vec<Arc<TokenRefresher>>> = Mutex::new(Vec::new());

/// Runs one token command whenever a new token is due.
pub struct TokenRefresher {
    source: TokenCommand,
    state: Mutex<TokenState>,
    has_run: Condvar,
}

#[derive(Default)]
struct TokenState {
    token: Option<Token>,
    /// Why the last run failed, if it did.
    failure: Option<Arc<TokenError>>,
    /// The tokens that are still scrubbed from output, newest first.
    recent: Vec<Secret>,
    clients: Slab<OAuthHandle>,
}

/// A client gets each new token until this is dropped.
pub struct TokenRegistration {
    refresher: Arc<TokenRefresher>,
    client: usize,
}

/// Registers a new client for tokens, if its cluster has `oauth`. Every client calls this.
pub fn register(
    kafka: &Kafka,
    health: &Health,
    oauth_handle: OAuthHandle,
) -> Result<Option<TokenRegistration>> {
    let Some(source) = &kafka.oauth else {
        check_needs_no_token(kafka)?;
        return Ok(None);
    };
    let refresher = TokenRefresher::of(source)?;
    health.set_token_refresher(refresher.clone());
    let mut state = lock(&refresher.state);
    if let Some(token) = &state.token {
        set_token(token, &oauth_handle);
    }
    let client = state.clients.insert(oauth_handle);
    drop(state);
    Ok(Some(TokenRegistration { refresher, client }))
}

/// A command's tokens, for a schema registry. The command first runs when one is asked for.
pub fn registry_tokens(source: TokenCommand) -> TokenSource {
    Arc::new(move || {
        let refresher = TokenRefresher::of(&source)?;
        refresher.await_first_run();
        let state = lock(&refresher.state);
        let token = match (&state.token, &state.failure) {
            (Some(token), failure) if token.expires_at_ms > now_ms() || failure.is_none() => token,
            (_, Some(failure)) => return Err(failure.clone().into()),
            (_, None) => return Err("the token command has not finished".into()),
        };
        let text = |word: &CString| word.to_string_lossy().into_owned();
        let extensions = token.extensions.as_chunks().0.iter();
        Ok(BearerToken {
            value: Secret::new(text(&token.value)),
            extensions: extensions.map(|[name, value]| (text(name), text(value))).collect(),
        })
    })
}

/// Refuses OAUTHBEARER without a token command. librdkafka would wait for a token for ever, and say nothing.
fn check_needs_no_token(kafka: &Kafka) -> Result<()> {
    let starts = |name: &str, start: &str| {
        kafka.properties.get(name).is_some_and(|value| value.to_lowercase().starts_with(start))
    };
    let wants_token = starts("security.protocol", "sasl")
        && (starts("sasl.mechanism", "oauthbearer") || starts("sasl.mechanisms", "oauthbearer"));
    if wants_token && !kafka.properties.contains_key("enable.sasl.oauthbearer.unsecure.jwt") {
        return Err(PropertyError::NoTokenCommand.into());
    }
    Ok(())
}

impl Drop for TokenRegistration {
    fn drop(&mut self) {
        // Drop the handle outside the lock, since closing a client can take as long as an outage lasts.
        let oauth_handle = lock(&self.refresher.state).clients.remove(self.client);
        drop(oauth_handle);
    }
}

impl TokenRefresher {
    fn of(source: &TokenCommand) -> Result<Arc<Self>> {
        let mut refreshers = lock(&REFRESHERS);
        if let Some(refresher) = refreshers.iter().find(|refresher| refresher.source == *source) {
            return Ok(refresher.clone());
        }
        let refresher = Arc::new(Self {
            source: source.clone(),
            state: Mutex::default(),
            has_run: Condvar::new(),
        });
        let itself = refresher.clone();
        spawn("kafka tokens", move || itself.run())?;
        refreshers.push(refresher.clone());
        Ok(refresher)
    }

    pub fn is_in_first_run(&self) -> bool {
        lock(&self.state).is_in_first_run()
    }

    /// Waits for the end of the command's first run.
    pub fn await_first_run(&self) {
        drop(self.has_run.wait_while(lock(&self.state), |state| state.is_in_first_run()));
    }

    /// Why there is no valid token for `brokers`, if there is none.
    ///
    /// Once the command has worked, a later failure is only an outage.
    pub fn token_error(&self, brokers: &str) -> Option<KafkaError> {
        let state = lock(&self.state);
        let brokers = brokers.to_owned();
        let cause = match (&state.token, &state.failure) {
            (Some(token), _) if token.expires_at_ms > now_ms() => return None,
            (None, Some(failure)) => return Some(KafkaError::Token(failure.clone())),
            (Some(_), Some(failure)) => {
                OutageCause::TokenExpired { brokers, failure: failure.clone() }
            }
            (_, None) => {
                OutageCause::TokenPending { brokers, program: self.source.command[0].clone() }
            }
        };
        Some(KafkaError::Unreachable(cause))
    }

    fn run(&self) {
        loop {
            let token = retry(BACKOFF, || match command::fetch(&self.source) {
                Ok(token) => ControlFlow::Break(token),
                Err(failure) => {
                    lock(&self.state).fail(failure);
                    self.has_run.notify_all();
                    ControlFlow::Continue(())
                }
            });
            let life_ms = u64::try_from(token.expires_at_ms - now_ms()).unwrap_or(0);
            lock(&self.state).renew(token);
            self.has_run.notify_all();
            // Renewing half way leaves time for a command that fails, or that gives the same token again.
            thread::sleep(SHORTEST_WAIT.max(Duration::from_millis(life_ms / 2)));
        }
    }
}

impl TokenState {
    fn is_in_first_run(&self) -> bool {
        self.token.is_none() && self.failure.is_none()
    }

    fn renew(&mut self, token: Token) {
        if self.failure.take().is_some() {
            tracing::info!("the token command works again");
        }
        let secret = Secret::new(token.value.to_string_lossy());
        secret.register();
        self.recent.retain(|earlier| *earlier != secret);
        self.recent.insert(0, secret);
        if self.recent.len() > REMEMBERED_TOKENS
            && let Some(oldest) = self.recent.pop()
        {
            oldest.unregister();
        }
        for (_, oauth_handle) in &self.clients {
            set_token(&token, oauth_handle);
        }
        self.token = Some(token);
    }

    fn fail(&mut self, failure: TokenError) {
        // With no token yet, the clients report it and the run stops.
        if self.token.is_some() && self.failure.is_none() {
            tracing::warn!("{failure}; it will be run again until it works");
        }
        self.failure = Some(Arc::new(failure));
    }
}

fn set_token(token: &Token, oauth_handle: &OAuthHandle) {
    // The token's form has been checked, so only an expired one is refused. `token_error` reports that.
    if let Err(why) = oauth_handle.set_token(&token.value, token.expires_at_ms, &token.extensions) {
        tracing::debug!("librdkafka refused a token: {why}");
    }
}

//! Tokens for SASL OAUTHBEARER.
//!
//! Each token command has one keeper, whose thread runs it and hands the token to every client that uses it.
//! librdkafka's own refresh callback would run the command once a client, and inside that client's poll.

mod command;
mod token;

use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use polybolt_config::{Kafka, TokenCommand};
use polybolt_connector::{lock, spawn};
use polybolt_core::Secret;
use slab::Slab;
use token::Token;

use crate::error::{KafkaError, Result, TokenError};
use crate::health::Health;
use crate::native::Login;

const SHORTEST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(10);
/// A broker may still quote the token before the current one.
const REMEMBERED_TOKENS: usize = 2;

/// Keepers last as long as the host, since clients come and go.
static KEEPERS: Mutex<Vec<Arc<Keeper>>> = Mutex::new(Vec::new());

pub struct Keeper {
    source: TokenCommand,
    kept: Mutex<Kept>,
    answered: Condvar,
}

#[derive(Default)]
struct Kept {
    token: Option<Token>,
    /// Of the last run.
    failure: Option<Arc<TokenError>>,
    /// Those that are still scrubbed, newest first.
    recent: Vec<Secret>,
    clients: Slab<Login>,
}

/// Keeps a client in tokens until it is dropped.
pub struct Supply {
    keeper: Arc<Keeper>,
    client: usize,
}

/// Starts to supply a new client, if its cluster has `oauth`. Every client calls this.
pub fn supply(kafka: &Kafka, health: &Health, login: Login) -> Result<Option<Supply>> {
    let Some(source) = &kafka.oauth else { return refuse_tokenless(kafka).map(|()| None) };
    let keeper = Keeper::of(source)?;
    health.rely_on(keeper.clone());
    let mut kept = lock(&keeper.kept);
    kept.token.iter().for_each(|token| hand_over(token, &login));
    let client = kept.clients.insert(login);
    drop(kept);
    Ok(Some(Supply { keeper, client }))
}

/// librdkafka would wait for a token for ever, and say nothing.
fn refuse_tokenless(kafka: &Kafka) -> Result<()> {
    let starts = |name: &str, start: &str| {
        kafka.properties.get(name).is_some_and(|value| value.to_lowercase().starts_with(start))
    };
    let wants_token = starts("security.protocol", "sasl")
        && (starts("sasl.mechanism", "oauthbearer") || starts("sasl.mechanisms", "oauthbearer"));
    if wants_token && !kafka.properties.contains_key("enable.sasl.oauthbearer.unsecure.jwt") {
        let why = "OAUTHBEARER needs tokens: add `oauth: {command: […]}` beside `properties`";
        return Err(KafkaError::BadProperties(why.to_owned()));
    }
    Ok(())
}

impl Drop for Supply {
    fn drop(&mut self) {
        // Outside the lock, as closing a client can take as long as an outage lasts.
        let login = lock(&self.keeper.kept).clients.remove(self.client);
        drop(login);
    }
}

impl Keeper {
    fn of(source: &TokenCommand) -> Result<Arc<Self>> {
        let mut keepers = lock(&KEEPERS);
        if let Some(keeper) = keepers.iter().find(|keeper| keeper.source == *source) {
            return Ok(keeper.clone());
        }
        let (kept, answered) = Default::default();
        let keeper = Arc::new(Self { source: source.clone(), kept, answered });
        let itself = keeper.clone();
        spawn("kafka tokens", move || itself.keep())?;
        keepers.push(keeper.clone());
        Ok(keeper)
    }

    pub fn is_in_first_run(&self) -> bool {
        lock(&self.kept).is_unanswered()
    }

    /// Waits for the end of the command's first run.
    pub fn await_first_run(&self) {
        drop(self.answered.wait_while(lock(&self.kept), |kept| kept.is_unanswered()));
    }

    /// Why `brokers` cannot be given a good token now, if they cannot. Once the command has worked, that is an outage.
    pub fn lack(&self, brokers: &str) -> Option<KafkaError> {
        let kept = lock(&self.kept);
        let why = match (&kept.token, &kept.failure) {
            (Some(token), _) if token.expires_at_ms > now_ms() => return None,
            (None, Some(failure)) => return Some(KafkaError::Token(failure.clone())),
            (Some(_), Some(failure)) => format!("there is no valid token, because {failure}"),
            (_, None) => format!("the token command `{}` has not finished", self.source.command[0]),
        };
        Some(KafkaError::Unreachable(format!("{brokers}: {why}")))
    }

    fn keep(&self) {
        let mut retry_wait = SHORTEST_WAIT;
        loop {
            let wait = match command::fetch(&self.source) {
                Ok(token) => {
                    retry_wait = SHORTEST_WAIT;
                    // Half way, which leaves time for a command that fails, or that gives the same token again.
                    let life_ms = u64::try_from(token.expires_at_ms - now_ms()).unwrap_or(0);
                    lock(&self.kept).renew(token);
                    SHORTEST_WAIT.max(Duration::from_millis(life_ms / 2))
                }
                Err(failure) => {
                    lock(&self.kept).fail(failure);
                    retry_wait = LONGEST_RETRY_WAIT.min(2 * retry_wait);
                    retry_wait
                }
            };
            self.answered.notify_all();
            thread::sleep(wait);
        }
    }
}

impl Kept {
    fn is_unanswered(&self) -> bool {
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
        self.clients.iter().for_each(|(_, login)| hand_over(&token, login));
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

fn hand_over(token: &Token, login: &Login) {
    // Its form has been checked, so this is only a token that has expired, which `Keeper::lack` tells of.
    if let Err(why) = login.set_token(&token.value, token.expires_at_ms, &token.extensions) {
        tracing::debug!("librdkafka refused a token: {why}");
    }
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

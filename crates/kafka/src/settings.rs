//! librdkafka's properties: our defaults, the user's over them, and the few that the guarantees rest on.

use std::time::Duration;

use polybolt_config::Kafka;
use rdkafka::ClientConfig;
use rdkafka::client::{Client, DefaultClientContext};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError as ClientError;
use rdkafka::types::RDKafkaType;

use crate::certificates;
use crate::error::{KafkaError, PropertyError, Result};
use crate::error_text;
use crate::native::PrefetchLimits;

/// A fetch costs the broker time for each partition that it names, and costs us memory for each record that it brings.
const FETCH_BYTES: u64 = 4 << 20;
const SESSION_MS: u64 = 10_000;
const HEARTBEAT_MS: u64 = 1000;
const METADATA_PERIOD: &str = "topic.metadata.refresh.interval.ms";
const METADATA_MS: u64 = 30_000;
const DEFAULT_POLL_INTERVAL_MS: u64 = 300_000;
const DEFAULT_BATCH_BYTES: u64 = 1_000_000;
const DEFAULT_LINGER_MS: u64 = 5;
const DEFAULT_TRANSACTION_MS: u64 = 60_000;

const COMMON_DEFAULTS: &[(&str, &str)] = &[
    ("api.version.request.timeout.ms", "60000"),
    ("client.id", "polybolt"),
    ("log.thread.name", "false"),
    ("reconnect.backoff.max.ms", "2000"),
    ("socket.keepalive.enable", "true"),
];

const CONSUMER_DEFAULTS: &[(&str, &str)] = &[
    ("auto.commit.interval.ms", "1000"),
    // A topology may not set it, but the check for truncated logs does.
    ("auto.offset.reset", "error"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    ("queued.max.messages.kbytes", "16384"),
    ("queued.min.messages", "50000"),
];

/// Correct commits depend on these, so a topology may not set them.
const CONSUMER_FIXED: &[(&str, &str)] = &[
    ("enable.auto.commit", "true"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
];

/// The properties of a consumer, which needs a group to read or commit.
pub fn consumer(kafka: &Kafka, group: Option<&str>) -> ClientConfig {
    let mut config = common(kafka);
    for (name, value) in CONSUMER_DEFAULTS {
        fill(&mut config, name, value);
    }
    // librdkafka refuses a fetch size below the size of a record.
    let fetch_bytes = FETCH_BYTES.max(number(kafka, "message.max.bytes").unwrap_or(0));
    fill(&mut config, "fetch.max.bytes", fetch_bytes);
    // Under the newer protocol the broker sets these, and a client may not.
    if !config.get("group.protocol").is_some_and(|name| name.eq_ignore_ascii_case("consumer")) {
        let session_ms = session_timeout(kafka).as_millis() as u64;
        fill(&mut config, "session.timeout.ms", session_ms);
        fill(&mut config, "heartbeat.interval.ms", HEARTBEAT_MS.min(session_ms.div_ceil(3)));
    }
    config.extend(CONSUMER_FIXED.iter().map(|&(name, value)| (name.into(), value.into())));
    if let Some(group) = group {
        config.set("group.id", group);
    }
    config
}

/// The most that a consumer may fetch ahead, and the bytes of values that fill its queue.
pub fn prefetch(kafka: &Kafka) -> (PrefetchLimits, u64) {
    // librdkafka's own reading, since it takes numbers in more forms than we do.
    let config = consumer(kafka, None).create_native_config().ok();
    let get = |name| config.as_ref().and_then(|config| config.get(name).ok()?.parse().ok());
    let limits = PrefetchLimits {
        fetch_bytes: get("fetch.max.bytes").unwrap_or(FETCH_BYTES),
        queued_records: get("queued.min.messages").unwrap_or(1),
    };
    (limits, get("queued.max.messages.kbytes").unwrap_or(1) << 10)
}

/// The properties of a producer.
pub fn producer(kafka: &Kafka) -> ClientConfig {
    let mut config = common(kafka);
    let acks =
        ["acks", "request.required.acks"].iter().find_map(|name| kafka.properties.get(*name));
    // Idempotence needs every replica's answer.
    fill(&mut config, "enable.idempotence", acks.is_none_or(|acks| acks == "all" || acks == "-1"));
    fill(&mut config, "partitioner", "murmur2_random");
    if config.get("delivery.timeout.ms").is_none() {
        fill(&mut config, "message.timeout.ms", 0);
    }
    config
}

/// These settings, for a producer that must let no record overtake an earlier one of its partition.
pub fn keeping_order(kafka: &Kafka) -> Kafka {
    let is_on = |value: &str| matches!(&*value.to_lowercase(), "true" | "t" | "1");
    let mut kafka = kafka.clone();
    let has = |name: &str| kafka.properties.contains_key(name);
    if producer(&kafka).get("enable.idempotence").is_some_and(is_on) {
        kafka.properties.entry("enable.gapless.guarantee".into()).or_insert("true".into());
    } else if !has("max.in.flight") && !has("max.in.flight.requests.per.connection") {
        kafka.properties.insert("max.in.flight".into(), "1".into());
    }
    kafka
}

/// The most bytes that a producer puts in one batch of records.
pub fn batch_bytes(kafka: &Kafka) -> usize {
    number(kafka, "batch.size").unwrap_or(DEFAULT_BATCH_BYTES) as usize
}

/// How long a producer lets a record wait for others to share its batch.
pub fn linger(kafka: &Kafka) -> Duration {
    let given = ["linger.ms", "queue.buffering.max.ms"].iter().find_map(|name| number(kafka, name));
    Duration::from_millis(given.unwrap_or(DEFAULT_LINGER_MS))
}

/// How long a transaction may stay open before the broker aborts it.
pub fn transaction_timeout(kafka: &Kafka) -> Duration {
    Duration::from_millis(number(kafka, "transaction.timeout.ms").unwrap_or(DEFAULT_TRANSACTION_MS))
}

/// How long a group under the classic protocol takes to notice that a member has gone.
pub fn session_timeout(kafka: &Kafka) -> Duration {
    let default = Duration::from_millis(SESSION_MS).min(rebalance_timeout(kafka));
    number(kafka, "session.timeout.ms").map_or(default, Duration::from_millis)
}

/// How long the group waits for a member to give up its partitions.
pub fn rebalance_timeout(kafka: &Kafka) -> Duration {
    Duration::from_millis(number(kafka, "max.poll.interval.ms").unwrap_or(DEFAULT_POLL_INTERVAL_MS))
}

/// How often to look for new partitions.
pub fn metadata_period(kafka: &Kafka) -> Duration {
    Duration::from_millis(number(kafka, METADATA_PERIOD).unwrap_or(METADATA_MS))
}

/// The user's settings, with these in place of theirs.
pub fn overridden<const N: usize>(kafka: &Kafka, properties: [(&str, &str); N]) -> Kafka {
    let mut kafka = kafka.clone();
    kafka.properties.extend(properties.map(|(name, value)| (name.into(), value.into())));
    kafka
}

/// Whether librdkafka takes a consumer's or a producer's properties. Nothing is connected to.
pub fn check(mut config: ClientConfig, kind: RDKafkaType) -> Result<()> {
    config.remove("bootstrap.servers").remove("group.id");
    let native = config.create_native_config();
    let client = native.and_then(|native| Client::new(&config, native, kind, DefaultClientContext));
    let Err(error) = client else { return Ok(()) };
    certificates::check_named_file(&config, &error.to_string())?;
    Err(creation_error(error))
}

/// Why a client could not be created. The `rdkafka` crate's own text would show the property's value.
pub fn creation_error(error: ClientError) -> KafkaError {
    let why = match error {
        ClientError::ClientConfig(_, why, _, _) | ClientError::ClientCreation(why) => why,
        other => other.to_string(),
    };
    // The value may have come from a secret.
    PropertyError::Rejected(error_text::without_value(&why)).into()
}

fn common(kafka: &Kafka) -> ClientConfig {
    let mut config: ClientConfig = kafka.properties.clone().into_iter().collect();
    for (name, value) in COMMON_DEFAULTS {
        fill(&mut config, name, value);
    }
    fill(&mut config, METADATA_PERIOD, METADATA_MS);
    if let Some(first_ms) = number(kafka, "reconnect.backoff.ms")
        && !kafka.properties.contains_key("reconnect.backoff.max.ms")
    {
        config.set("reconnect.backoff.max.ms", first_ms.max(2000).to_string());
    }
    certificates::locate(&mut config, &kafka.folder);
    if kafka.oauth.is_some() {
        fill(&mut config, "security.protocol", "SASL_SSL");
        config.remove("sasl.mechanisms").set("sasl.mechanism", "OAUTHBEARER");
    }
    config.set("bootstrap.servers", &kafka.brokers);
    let debugging = kafka.properties.contains_key("debug");
    config.set_log_level(if debugging { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Info });
    config
}

fn fill(config: &mut ClientConfig, name: &str, default: impl ToString) {
    if config.get(name).is_none() {
        config.set(name, default.to_string());
    }
}

/// A property that the user has set to a number.
pub fn number(kafka: &Kafka, name: &str) -> Option<u64> {
    kafka.properties.get(name)?.parse().ok()
}

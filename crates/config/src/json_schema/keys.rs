//! Every key of a topology file, with its value and its meaning.

use polybolt_core::plan::MAX_TASKS;

use super::Shape::{self, Any, Anything, Count, Duration, Flag, Nil, Size, Text, Word};
use super::{Key, Table};
use crate::limits::{MAX_CONCURRENCY, MAX_COUNT, MAX_HOP_PARTITIONS, MAX_SHARDS};

fn table(needs: &'static [&'static [&'static str]], keys: &[&[Key]]) -> Shape {
    Shape::Table(Table { keys: keys.concat(), needs, needs_some: &[] })
}

fn some_of(needs_some: &'static [&'static str], keys: &[&[Key]]) -> Shape {
    Shape::Table(Table { keys: keys.concat(), needs: &[], needs_some })
}

fn list(item: Shape) -> Shape {
    Shape::List(Box::new(item))
}

/// A command's words, among which `null` is text like any other.
fn words() -> Shape {
    list(Any(vec![Text, Nil]))
}

fn map(value: Shape) -> Shape {
    Shape::Map(Box::new(value))
}

#[rustfmt::skip]
pub(super) fn topology() -> Shape {
    let exactly_once = table(&[], &[&[
        ("batch_size", Count(MAX_COUNT), "The most records in a batch, over all spouts."),
        ("batch_bytes", Size, "A batch is also cut at this size."),
        ("interval", Duration, "The longest time from one cut to the next."),
        ("staging_bytes", Size, "What may wait in memory for states and sinks; more goes to disk."),
        ("topic", Text, "The journal's topic. The default is NAME-journal."),
    ]]);
    let cluster = table(&[], &[&brokers(), &failures(), &[
        ("partitions", Count(MAX_HOP_PARTITIONS), "Of each internal topic."),
        ("topic_prefix", Text, "The start of the internal topics' names."),
        ("retention", Duration, "How long an internal topic keeps its records."),
        ("max_lag", Count(MAX_COUNT), "Records that may wait in one before its writer waits."),
    ]]);
    table(&[&["name"], &["spouts"]], &[&[
        ("name", Text, "Names the topology's consumer groups, and the topology in commands."),
        ("kafka", table(&[], &[&brokers()]), "What spouts, sinks and dead letters inherit."),
        ("config", map(Anything), "Settings handed to every process."),
        ("spouts", map(spout()), "Where records come from, by name."),
        ("bolts", map(bolt()), "The programs that process tuples, by name."),
        ("sinks", map(sink()), "Where tuples are written, by name."),
        ("exactly_once", Any(vec![Flag, exactly_once]), "Runs in batches that commit once."),
        ("cluster", Any(vec![Flag, cluster]), "Passes keyed edges between hosts, through Kafka."),
        ("drain_timeout", Duration, "How long the end may take after a signal."),
        ("max_frame_bytes", Size, "The longest frame, message or line that the host reads."),
    ]])
}

#[rustfmt::skip]
fn brokers() -> Vec<Key> {
    let oauth = table(&[&["command"]], &[&[
        ("command", words(), "Prints a token and its expiry, as JSON."),
        ("timeout", Duration, "How long the command may take."),
    ]]);
    vec![
        ("brokers", list(Text), "HOST:PORT, comma-separated or in a list."),
        ("properties", map(Text), "librdkafka's settings."),
        ("oauth", oauth, "Where OAUTHBEARER tokens come from."),
    ]
}

fn file() -> Shape {
    let path = ("path", Text, "Relative to this file's folder; `-` is standard input or output.");
    table(&[&["path"]], &[&[path]])
}

#[rustfmt::skip]
fn spout() -> Shape {
    let start = Any(vec![Word(&["earliest", "latest"]), Text, map(Anything)]);
    let kafka = table(&[&["topics"]], &[&brokers(), &[
        ("topics", list(Text), "Names, not patterns."),
        ("group", Text, "The consumer group. The default is NAME-SPOUT."),
        ("start", start, "Where to begin if the group has no offset; also a time, or offsets."),
        ("on_out_of_range", Word(&["fail", "earliest"]), "What to do if the offset is gone."),
    ]]);
    let event_time = table(&[], &[&[
        ("field", Text, "The pick that holds a record's time, such as `value.created_at`."),
        ("idle", Duration, "How long the watermark waits for a quiet partition."),
    ]]);
    let picks = list(Any(vec![Text, map(Text)]));
    let outputs = Any(vec![picks.clone(), map(picks)]);
    let parts = Word(&["topic", "partition", "offset", "headers"]);
    table(&[&["kafka", "file", "command"]], &[&formats(), &failures(), &process(false), &[
        ("kafka", kafka, "Reads topics, as a member of a consumer group."),
        ("file", file(), "Reads a record a line."),
        ("outputs", outputs, "Picks, such as `key` and `value.user.id`; a command's fields."),
        ("where", map(test(2)), "Tests by pick. A record that misses one is skipped and acked."),
        ("on_decode_error", Word(&["dead_letter", "skip"]), "What becomes of such a record."),
        ("event_time", event_time, "What watermarks go by, under `exactly_once`."),
        ("ordered", Word(&["key"]), "Keeps one unfinished record for each key."),
        ("carry", list(parts), "The parts of a record that every bolt downstream sees."),
        ("max_pending", Count(MAX_COUNT), "The most unfinished records, retries included."),
        ("max_pending_bytes", Size, "The most bytes in unfinished records."),
    ]])
}

#[rustfmt::skip]
fn failures() -> Vec<Key> {
    let retry = table(&[], &[&[
        ("attempts", Count(MAX_COUNT), "Tries in all, before a record becomes a dead letter."),
        ("backoff", Duration, "The first wait, which doubles."),
        ("max_backoff", Duration, "The longest wait."),
        ("breaker", Count(MAX_COUNT), "Records that may fail in a row before the spout pauses."),
    ]]);
    let topic = table(&[&["topic"]], &[&brokers(), &[("topic", Text, "The topic's name.")]]);
    let letters = table(&[&["file", "kafka"]], &[&[
        ("file", file(), "A file of JSON lines."),
        ("kafka", topic, "A topic."),
    ]]);
    vec![
        ("retry", retry, "What follows a failure. The default is to try for ever."),
        ("dead_letters", letters, "Where records go that cannot succeed."),
    ]
}

/// `not` is spelled out to this depth.
#[rustfmt::skip]
fn test(depth: u8) -> Shape {
    let Some(depth) = depth.checked_sub(1) else { return Anything };
    let tests = table(&[], &[&[
        ("not", test(depth), "Passes where this test fails."),
        ("exists", Flag, "Whether it is there, and not nil."),
        ("matches", Text, "A regular expression, found anywhere in the text."),
    ]]);
    Any(vec![list(Any(vec![Text, Nil])), tests])
}

#[rustfmt::skip]
fn formats() -> Vec<Key> {
    let registry = table(&[&["url"]], &[&[
        ("url", list(Text), "One address, or several to try in turn."),
        ("username", Text, "For basic authentication."),
        ("password", Text, "For basic authentication."),
        ("ca", Text, "A PEM file of the authorities to trust."),
        ("cert", Text, "A PEM file with the client's certificate."),
        ("key", Text, "A PEM file with the certificate's private key."),
        ("key_password", Text, "For an encrypted key."),
    ]]);
    let common = |framings| [
        ("registry", Any(vec![list(Text), registry.clone()]), "The schema registry."),
        ("framing", Word(framings), "How a record names its schema."),
        ("subject", Text, "The registry's subject."),
        ("register", Flag, "Whether a sink registers its schema."),
    ];
    let framings = &["confluent", "confluent_header", "none", "linkedin"];
    let schema = [("schema", Text, "The schema's file.")];
    let proto = [
        ("file", Text, "The .proto file."),
        ("message", Text, "The message's name."),
        ("import_paths", list(Text), "Folders in which imports are looked for."),
    ];
    let avro = some_of(&["schema", "registry"], &[&schema, &common(&framings[..])]);
    let protobuf = some_of(&["file", "registry"], &[&proto, &common(&framings[..3])]);
    let languages = table(&[&["avro", "protobuf", "json"]], &[&[
        ("avro", avro, "Avro."),
        ("protobuf", protobuf, "Protocol Buffers."),
        ("json", table(&[], &[&schema, &common(&framings[..3])]), "JSON, with a framing."),
    ]]);
    let format = Any(vec![Word(&["text", "bytes", "json"]), languages]);
    vec![
        ("format", format.clone(), "How a record's value is encoded."),
        ("key_format", format, "How a record's key is encoded."),
    ]
}

#[rustfmt::skip]
fn process(is_bolt: bool) -> Vec<Key> {
    let amount = |most| if is_bolt { Any(vec![Count(most), Word(&["auto"])]) } else { Count(most) };
    let batch = table(&[], &[&[
        ("size", Count(MAX_COUNT), "Tuples in a full batch, for each group key."),
        ("age", Duration, "The age at which a partial batch is handled."),
    ]]);
    vec![
        ("command", words(), "A list, or a string split as a shell would. No shell runs."),
        ("parallelism", amount(MAX_TASKS), "Tasks, each one process."),
        ("cwd", Text, "The working folder. The default is this file's."),
        ("env", map(Text), "Variables added to the host's."),
        ("config", map(Anything), "Settings laid over the top level's."),
        ("serializer", Word(&["json", "msgpack"]), "The only codec to offer."),
        ("concurrency", amount(MAX_CONCURRENCY), "Tuples, or batches, that a task handles at once."),
        ("batch", batch, "When a batching bolt handles a group."),
        ("timeout", Duration, "Silence allowed from a task that has unread work."),
        ("hold_timeout", Duration, "How long a task may keep a tuple that it has read."),
        ("startup_timeout", Duration, "Time allowed from start to ready."),
    ]
}

#[rustfmt::skip]
fn bolt() -> Shape {
    let state = table(&[], &[&[
        ("shards", Count(MAX_SHARDS), "Fixed for the life of the state's data."),
    ]]);
    table(&[&["command"]], &[&process(true), &[
        inputs(),
        ("outputs", Any(vec![list(Text), map(list(Text))]), "Its fields, or fields by stream."),
        ("tick", Duration, "The period of its ticks."),
        ("state", Any(vec![Flag, state]), "Makes it a state, under `exactly_once`."),
        ("rate_limit", Text, "Such as `100/s` or `30/10s`, shared by its tasks."),
        ("max_parallelism", Count(MAX_TASKS), "The most tasks that it may be scaled to."),
        ("max_concurrency", Count(MAX_CONCURRENCY), "The bound on `concurrency: auto`."),
    ]])
}

#[rustfmt::skip]
fn inputs() -> Key {
    let plain = Word(&["shuffle", "all", "global", "direct", "none", "local_or_shuffle"]);
    let keyed = table(&[&["fields", "partial_key"]], &[&[
        ("fields", list(Text), "Equal values of these go to one task."),
        ("partial_key", list(Text), "Equal values of these go to the less used of two tasks."),
    ]]);
    let input = table(&[&["from"]], &[&[
        ("from", Text, "A spout or a bolt."),
        ("stream", Text, "Its stream, if not `default`."),
        ("grouping", Any(vec![plain, keyed]), "Which task gets a tuple."),
        ("scope", Word(&["topology", "host"]), "Whether that holds over all hosts, or in each."),
    ]]);
    ("inputs", list(Any(vec![Text, input])), "The components that it reads.")
}

#[rustfmt::skip]
fn sink() -> Shape {
    let by_field = table(&[&["field"]], &[&[("field", Text, "The field that names the topic.")]]);
    let kafka = table(&[&["topic"]], &[&brokers(), &[
        ("topic", Any(vec![Text, by_field]), "The topic's name."),
        ("key", Text, "The field that is the record's key."),
        ("value", Text, "The field that is its value. The default is the whole tuple."),
        ("headers", Text, "The field that holds its headers."),
        ("timestamp", Text, "The field that holds its time."),
    ]]);
    let epochs = Word(&["epoch_ms", "epoch_us", "epoch_days", "epoch_s"]);
    let sql = table(&[&["url"], &["table"]], &[&[
        ("url", Text, "`sqlite:PATH`, `postgres://…` or `mysql://…`."),
        ("table", Text, "An existing table, whose columns have the fields' names."),
        ("schema", Text, "The table's schema."),
        ("key", list(Text), "The columns of a unique key, which makes it an upsert."),
        ("add", list(Text), "Columns that an upsert sums."),
        ("cast", map(epochs), "Columns whose numbers are times, with their units."),
        ("round", list(Text), "Columns whose values may be rounded to fit."),
        ("delete_when", map(test(2)), "Tests by field. A tuple that passes all deletes its row."),
        ("timeout", Duration, "How long the database may take to answer."),
    ]]);
    table(&[&["inputs"], &["file", "kafka", "sql"]], &[&formats(), &[
        inputs(),
        ("file", file(), "Appends one JSON object a tuple."),
        ("kafka", kafka, "Writes one record a tuple."),
        ("sql", sql, "Writes one row a tuple."),
    ]])
}

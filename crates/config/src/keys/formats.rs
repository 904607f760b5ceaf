//! The keys that say how records are encoded, and those that test their parts.

use super::connectors::OAUTH;
use super::spec::Presence::*;
use super::spec::ValueType::{self, *};
use super::spec::{KeyGroup, KeySpec, MapSpec, group, key, map};

const FORMAT: ValueType = AnyOf(&[Word(&["text", "bytes", "json"]), Map(&FORMAT_MAP)]);

/// A Kafka or file spout and a Kafka sink take these.
pub(crate) const FORMATS: KeyGroup = group("formats", &[
    key("format", FORMAT, DefaultIs("`text`"),
        "How a record's value is encoded: `text` (UTF-8), `bytes`, `json`, or a map for [Avro, \
         Protobuf or framed JSON](formats.md), or for [Debezium's change events](debezium.md)"),
    key("key_format", FORMAT, DefaultIs("`text`; with `debezium`, as `format`"),
        "How a record's key is encoded, with the choices of `format`"),
]);

pub(crate) const FORMAT_MAP: MapSpec = map("Format", &[LANGUAGES, group("debezium", &[
    key("debezium", AnyOf(&[Word(&["json"]), Map(&SCHEMA_LANGUAGES)]), Exclusive,
        "For a spout, [Debezium's change events](debezium.md) in `json` or one of the above"),
])]);

pub(crate) const SCHEMA_LANGUAGES: MapSpec = map("ChangeFormat", &[LANGUAGES]);

const LANGUAGES: KeyGroup = group("schema-languages", &[
    key("avro", Map(&AVRO), Exclusive,
        "Avro. It needs `schema`, `registry` or both"),
    key("protobuf", Map(&PROTOBUF), Exclusive,
        "Protocol Buffers. It needs `file`, `registry` or both"),
    key("json", Map(&FRAMED_JSON), Exclusive,
        "JSON, with a framing"),
]);

pub(crate) const AVRO: MapSpec = MapSpec {
    needs_any: &["schema", "registry"],
    ..map("Avro", &[SCHEMA_FILE, AVRO_IMPORTS, SCHEMA_REGISTRY, AVRO_FRAMING, SUBJECT])
};
pub(crate) const PROTOBUF: MapSpec = MapSpec {
    needs_any: &["file", "registry"],
    ..map("Protobuf", &[PROTO_FILE, SCHEMA_REGISTRY, FRAMING, SUBJECT])
};
pub(crate) const FRAMED_JSON: MapSpec = map("Json", &[SCHEMA_FILE, SCHEMA_REGISTRY, FRAMING, SUBJECT]);

const SCHEMA_FILE: KeyGroup = group("schema-file", &[
    key("schema", Path, Optional,
        "For `avro`, a file with an Avro schema. For `json`, a file with a JSON Schema"),
]);

const AVRO_IMPORTS: KeyGroup = group("avro-imports", &[
    key("imports", ListOf(&Path), Optional,
        "For `avro`, the files that define the types which `schema` only names, in any order"),
]);

const PROTO_FILE: KeyGroup = group("proto-file", &[
    key("file", Path, Optional,
        "For `protobuf`, a `.proto` file. No `protoc` is needed"),
    key("message", Text, DefaultIs("the file's only one"),
        "For `protobuf`, the message's name, with or without the package; `Order.Line` for a \
         nested one"),
    key("import_paths", ListOf(&Path), Optional,
        "For `protobuf`, folders in which to look for imports, before that of `file` and the \
         topology's"),
]);

const SCHEMA_REGISTRY: KeyGroup = group("schema-registry", &[
    key("registry", AnyOf(&[ListOf(&Text), Map(&REGISTRY)]), Optional,
        "The schema registry: a URL, or [its settings](formats.md#the-registry)"),
]);

const FRAMING: KeyGroup = group("framing", &[framing(&["confluent", "confluent_header", "none"])]);
const AVRO_FRAMING: KeyGroup =
    group("framing", &[framing(&["confluent", "confluent_header", "none", "linkedin"])]);

const fn framing(words: &'static [&'static str]) -> KeySpec {
    key("framing", Word(words), DefaultIs("`confluent` with a `registry`, else `none`"),
        "Where a record has its schema's id")
}

const SUBJECT: KeyGroup = group("subject", &[
    key("subject", Text, DefaultIs("`TOPIC-value`, `TOPIC-key`"),
        "The subject that a sink or a feed writes under, and that a spout looks for ids under"),
    key("register", Flag, DefaultIs("`true`"),
        "Whether a sink registers its schema. With `false` the file is only looked up, and must \
         be registered already"),
]);

pub(crate) const REGISTRY: MapSpec = map("Registry", &[group("registry", &[
    key("url", ListOf(&Text), Required,
        "One or more, in a list or joined by commas. They are tried in turn"),
    key("username", Text, Optional,
        "The user, for basic authentication. `https://USER:PASSWORD@HOST` serves too, with `%XX` \
         escapes"),
    key("password", Text, Optional,
        "That user's password"),
    key("token", Text, Optional,
        "A bearer token, in place of a password"),
    key("oauth", Map(&OAUTH), Optional,
        "A command that prints bearer tokens, [as for a cluster](kafka.md#tokens). Their \
         `extensions` `logicalCluster` and `identityPoolId` become Confluent Cloud's headers"),
    key("ca", Path, Optional,
        "A PEM file of the authorities to trust instead of the system's"),
    key("cert", Path, Optional,
        "A PEM file with the client's certificate"),
    key("key", Path, Optional,
        "A PEM file with that certificate's private key"),
    key("key_password", Text, Optional,
        "The password of an encrypted `key`"),
])]);

/// A test in `where` or `delete_when`: a value, a list of values, or a map of tests.
pub(super) const TEST: ValueType = AnyOf(&[VALUES, Map(&TESTS)]);
const VALUES: ValueType = ListOf(&AnyOf(&[Text, Nil]));

pub(crate) const TESTS: MapSpec =
    map("Test", &[group("not", &[not(AnyOf(&[VALUES, Map(&NEGATED_TESTS)]))]), PREDICATES]);
/// The checker nests `not` to any depth. The table must end, so it describes two levels.
const NEGATED_TESTS: MapSpec = map("Test", &[group("not", &[not(Anything)]), PREDICATES]);

const fn not(test: ValueType) -> KeySpec {
    key("not", test, Optional, "Passes where this test fails")
}

const PREDICATES: KeyGroup = group("predicates", &[
    key("exists", Flag, Optional,
        "Whether the part is there, and not nil"),
    key("matches", Text, Optional,
        "A regular expression, found anywhere in text. It has the syntax of Rust's `regex`, with \
         no look-around or back-references"),
]);

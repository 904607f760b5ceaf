use std::fs;
use std::sync::Arc;

use polybolt_core::plan::Plan;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

const SPOUT: &str = "{id: in, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[run], [a, b]]}";
const SHELL_BOLT: &str = "className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt";

struct Imported {
    folder: tempfile::TempDir,
    text: String,
    document: Value,
    notes: String,
}

/// Imports the first file, with the one named `filter.properties` as the filter.
fn try_files(files: &[(&str, &str)]) -> Result<Imported, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let filter = Some(folder.path().join("filter.properties")).filter(|path| path.exists());
    let options =
        ImportArgs { path: folder.path().join(files[0].0), filter, ..ImportArgs::default() };
    let mut notes = ImportNotes::default();
    let text = import(&options, &mut notes).map_err(|error| error.to_string())?;
    let document = crate::yaml::load(&text).unwrap().to_json().unwrap();
    Ok(Imported { folder, text, document, notes: notes.iter().collect::<Vec<_>>().join("\n") })
}

fn flux(text: &str) -> Imported {
    try_files(&[("flux.yaml", text)]).unwrap()
}

impl Imported {
    #[track_caller]
    fn assert_notes(&self, wanted: &[&str]) {
        for note in wanted {
            assert!(self.notes.contains(note), "wanted {note:?} in:\n{}", self.notes);
        }
    }

    #[track_caller]
    fn plan(&self) -> Arc<Plan> {
        let parsed = crate::parse(&self.text, Path::new("/elsewhere"), &AnyVariable);
        parsed
            .topology
            .unwrap_or_else(|| panic!("{:?} in:\n{}", parsed.diagnostics, self.text))
            .plan
    }
}

fn kafka_spout(objects: &str, builder: &str) -> Imported {
    flux(&format!(
        "name: t
components:
  {objects}
  - id: builder
    className: org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder
    constructorArgs: ['one:9092', [a, b]]
    {builder}
  - {{id: config, className: org.apache.storm.kafka.spout.KafkaSpoutConfig, constructorArgs: [ref: builder]}}
spouts:
  - {{id: in, className: org.apache.storm.kafka.spout.KafkaSpout, constructorArgs: [ref: config], parallelism: 3}}"
    ))
}

#[test]
fn a_shell_component_keeps_its_id_streams_settings_and_script() {
    let text = format!(
        "name: word count
config: {{flag: yes, big: 1_000, mode: 010, text: 'no', topology.workers: 2}}
spouts: [{SPOUT}]
bolts:
  - id: Split-1
    {SHELL_BOLT}
    constructorArgs: [[python3, split.py, 5]]
    parallelism: 2
    numTasks: 4
    cpuLoad: 10
    properties: [{{name: defaultStream, value: [word]}}]
    configMethods:
      - {{name: setNamedStream, args: [bad, [line, why]]}}
      - {{name: addComponentConfig, args: [topology.tick.tuple.freq.secs, 5]}}
      - {{name: setEnv, args: [{{PATH: /opt/bin, MODE: fast}}]}}
  - {{id: unused, {SHELL_BOLT}, constructorArgs: [[run]]}}
streams: [{{from: in, to: Split-1, grouping: {{type: SHUFFLE}}}}]
workerHooks: [{{id: hook, className: my.Hook}}]"
    );
    let imported =
        try_files(&[("src/main/resources/flux.yaml", &text), ("multilang/resources/split.py", "")])
            .unwrap();
    let wanted = json!({
        "command": ["python3", "split.py", "5"],
        "cwd": imported.folder.path().canonicalize().unwrap().join("multilang/resources"),
        "env": {"PATH": "${PATH}:/opt/bin", "MODE": "fast"},
        "parallelism": 4,
        "config": {"topology.tick.tuple.freq.secs": 5},
        "inputs": ["in"],
        "outputs": {"default": ["word"], "bad": ["line", "why"]},
    });
    assert_eq!(imported.document["bolts"], json!({"Split-1": wanted}));
    let config = json!({"flag": true, "big": 1000, "mode": 8, "text": "no", "topology.workers": 2, "topology.name": "word count"});
    assert_eq!(imported.document["config"], config);
    assert_eq!(imported.plan().name, "word-count");
    imported.assert_notes(&[
        "`cpuLoad` is not",
        "`workerHooks` is not",
        "`unused`: no stream leads",
        "`topology.workers` has no meaning",
    ]);
}

#[test]
fn every_grouping_has_an_equivalent_or_a_stub() {
    let partial = "CUSTOM, customClass: {className: org.apache.storm.grouping.PartialKeyGrouping";
    for (written, wanted) in [
        ("ALL", json!("all")),
        ("GLOBAL", json!("global")),
        ("DIRECT", json!("direct")),
        ("NONE", json!("none")),
        ("LOCAL_OR_SHUFFLE", json!("local_or_shuffle")),
        ("FIELDS, args: [b, a]", json!({"fields": ["b", "a"]})),
        (&format!("{partial}}}"), json!({"partial_key": ["a"]})),
        (&format!("{partial}, constructorArgs: [ref: key]}}"), json!({"partial_key": ["b"]})),
        ("CUSTOM, customClass: {className: my.Grouping}", json!({"stub": "my.Grouping"})),
    ] {
        let imported = flux(&format!(
            "components: [{{id: key, className: org.apache.storm.tuple.Fields, constructorArgs: [[b]]}}]
spouts: [{SPOUT}]
bolts: [{{id: out, {SHELL_BOLT}, constructorArgs: [[run]]}}]
streams: [{{from: in, to: out, grouping: {{type: {written}}}}}]"
        ));
        assert_eq!(
            imported.document["bolts"]["out"]["inputs"],
            json!([{"from": "in", "grouping": wanted}])
        );
        assert_eq!(imported.notes.contains("will refuse"), wanted.get("stub").is_some());
    }
}

#[test]
fn a_jvm_class_becomes_a_stub_with_its_fields_that_check_refuses_until_filled_in() {
    let mut imported = flux(
        "spouts: [{id: in, className: com.example.Reader, constructorArgs: [hunter2]}]
bolts:
  - {id: count, className: org.apache.storm.testing.TestWordCounter, parallelism: 2}
  - {id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}
streams:
  - {from: in, to: count, grouping: {type: FIELDS, args: [word], streamId: words}}
  - {from: count, to: log, grouping: {type: SHUFFLE}}",
    );
    assert_eq!(
        imported.document["spouts"]["in"],
        json!({"stub": "com.example.Reader", "outputs": {"words": ["word"]}})
    );
    assert_eq!(imported.document["bolts"]["count"]["outputs"], json!(["word", "count"]));
    assert_eq!(
        imported.document["sinks"]["log"],
        json!({"file": {"path": "-"}, "inputs": ["count"]})
    );
    imported.assert_notes(&[
        "refuse line 4: spout `in` is a stub for `com.example.Reader`",
        "bolt `count` is a stub",
        "its arguments",
    ]);
    assert!(!imported.notes.contains("hunter2"));
    imported.text = imported.text.replace("stub:", "command:");
    assert_eq!(imported.plan().tasks().len(), 4);
}

#[test]
fn a_kafka_spout_keeps_storms_fields_its_group_and_its_login() {
    let imported = kafka_spout(
        "",
        r#"properties: [{name: firstPollOffsetStrategy, value: LATEST}]
    configMethods:
      - {name: setProp, args: [group.id, old-group]}
      - {name: setOffsetCommitPeriodMs, args: [500]}
      - name: setProp
        args:
          - value.deserializer: org.apache.kafka.common.serialization.ByteArrayDeserializer
            fetch.max.wait.ms: 20
            max.poll.records: 10
            auto.offset.reset: earliest
            sasl.jaas.config: a.PlainLoginModule required username="me" password="hunter2";"#,
    );
    let kafka = json!({
        "brokers": "one:9092",
        "topics": ["a", "b"],
        "start": "latest",
        "group": "old-group",
        "on_out_of_range": "earliest",
        "properties": {"fetch.wait.max.ms": "20", "sasl.username": "me", "sasl.password": "${SASL_PASSWORD}"},
    });
    let outputs = ["topic", "partition", "offset", "key", "value"];
    assert_eq!(
        imported.document["spouts"]["in"],
        json!({"kafka": kafka, "format": "bytes", "outputs": outputs})
    );
    imported.assert_notes(&[
        "polybolt seek",
        "`setOffsetCommitPeriodMs`",
        "`max.poll.records`",
        "parallelism",
        "SASL_PASSWORD",
    ]);
    assert_eq!(imported.plan().components.len(), 1);
}

#[test]
fn a_finite_retry_limit_gets_dead_letters_instead_of_dropping_records() {
    let class = "className: org.apache.storm.kafka.spout.KafkaSpoutRetryExponentialBackoff";
    let objects = format!(
        "- {{id: short, {class}$TimeInterval, constructorArgs: [50, MILLISECONDS]}}
  - {{id: long, {class}$TimeInterval, factory: seconds, factoryArgs: [90]}}
  - {{id: retry, {class}, constructorArgs: [ref: short, ref: short, 3, ref: long]}}"
    );
    let imported = kafka_spout(&objects, "properties: [{name: retry, ref: retry}]");
    let spout = &imported.document["spouts"]["in"];
    assert_eq!(spout["retry"], json!({"backoff": "50ms", "max_backoff": "1m 30s", "attempts": 4}));
    assert_eq!(imported.plan().components[1].name, "in.dead_letters");
}

#[test]
fn java_code_inside_a_kafka_spout_makes_it_a_stub() {
    let translator = "properties: [{name: recordTranslator, ref: it}]";
    let known = kafka_spout(
        "- {id: it, className: org.apache.storm.flux.examples.OnlyValueRecordTranslator}",
        translator,
    );
    assert_eq!(known.plan().components[0].outputs[0].fields, ["value"]);
    kafka_spout("- {id: it, className: my.Translator}", translator)
        .assert_notes(&["stub for `my.Translator`"]);
    let avro = "configMethods: [{name: setProp, args: [value.deserializer, my.Avro]}]";
    kafka_spout("- {id: spare, className: my.Spare}", avro)
        .assert_notes(&["stub for `my.Avro`", "`spare` (my.Spare)"]);
}

#[test]
fn a_kafka_bolt_becomes_a_sink() {
    let sink = |fields: &str| {
        flux(&format!(
            "components:
  - id: producer
    className: java.util.Properties
    configMethods: [{{name: put, args: [bootstrap.servers, 'one:1']}}, {{name: put, args: [acks, '0']}}]
  - {{id: topic, className: org.apache.storm.kafka.bolt.selector.DefaultTopicSelector, constructorArgs: [words]}}
  - {{id: mapper, className: org.apache.storm.kafka.bolt.mapper.FieldNameBasedTupleToKafkaMapper, constructorArgs: {fields}}}
spouts: [{SPOUT}]
bolts:
  - id: out
    className: org.apache.storm.kafka.bolt.KafkaBolt
    configMethods:
      - {{name: withProducerProperties, args: [ref: producer]}}
      - {{name: withTopicSelector, args: [ref: topic]}}
      - {{name: withTupleToKafkaMapper, args: [ref: mapper]}}
streams: [{{from: in, to: out, grouping: {{type: SHUFFLE}}}}]"
        ))
    };
    let keyed = sink("[a, b]");
    assert_eq!(
        keyed.document["sinks"]["out"]["kafka"],
        json!({"brokers": "one:1", "topic": "words", "key": "a", "value": "b"})
    );
    keyed.assert_notes(&["`acks` is dropped"]);
    let keyless = sink("[absent, b]");
    keyless.assert_notes(&["its records have no key"]);
    assert_eq!((keyed.plan().components.len(), keyless.plan().components.len()), (2, 2));
}

#[test]
fn includes_merge_as_in_flux() {
    let main = "name: main
config: {a: main, b: main}
includes: [{file: soft.yaml}, {resource: true, file: /conf/hard.yaml, override: true}]";
    let soft = format!(
        "name: soft\nconfig: {{a: soft, c: soft}}\nspouts: [{SPOUT}]\nincludes: [{{file: x}}]"
    );
    let hard = format!("config: {{b: hard}}\nspouts: [{}]", SPOUT.replace("run", "other"));
    let imported = try_files(&[
        ("conf/main.yaml", main),
        ("conf/soft.yaml", &soft),
        ("conf/hard.yaml", &hard),
    ])
    .unwrap();
    assert_eq!(imported.document["name"], "main");
    assert_eq!(imported.document["config"], json!({"a": "main", "b": "hard", "c": "soft"}));
    assert_eq!(imported.document["spouts"]["in"]["command"], json!(["other"]));
    imported.assert_notes(&["own `includes` are ignored", "`in` is defined again"]);
}

#[test]
fn placeholders_are_filled_or_become_variables_and_other_text_stays_text() {
    let text = format!(
        "name: ${{name}}
# ${{in.a.comment}}
config: {{n: ${{count}}, two: '${{hosts[1]}}-${{count}}', home: ${{ENV-HOME}}, cost: '$${{ENV-N}}', left: '${{unknown}}', login: '${{db.password}}'}}
spouts: [{SPOUT}]"
    );
    let properties = "\u{feff}name = filled\r\n# note\r\ncount: 5\r\nhosts=[\"a\", \"b\"]\r\ndb.password=hunter2\r\n";
    let imported = try_files(&[("flux.yaml", &text), ("filter.properties", properties)]).unwrap();
    assert_eq!(imported.document["config"]["home"], "${HOME}");
    let plan = imported.plan();
    let conf = &plan.components[0].process().unwrap().conf;
    let values = ["n", "two", "home", "cost", "left", "login"].map(|key| &conf[key]);
    assert_eq!(
        (plan.name.as_str(), json!(values)),
        ("filled", json!([5, "b-5", "1", "$1", "${unknown}", "1"]))
    );
    imported.assert_notes(&["`${unknown}` stays as text", "DB_PASSWORD"]);
    assert!(!imported.notes.contains("comment"));
}

#[test]
fn the_spout_of_storm_1_has_the_fields_of_its_scheme() {
    let import = |package: &str, scheme: &str| {
        flux(&format!(
            "components:
  - {{id: hosts, className: {package}.ZkHosts, constructorArgs: ['zk:2181']}}
  - {{id: one, className: {package}.StringScheme}}
  - {{id: many, className: backtype.storm.spout.SchemeAsMultiScheme, constructorArgs: [ref: one]}}
  - id: config
    className: {package}.SpoutConfig
    constructorArgs: [ref: hosts, clicks, /root, reader]
    properties: [{scheme}]
spouts: [{{id: in, className: {package}.KafkaSpout, constructorArgs: [ref: config]}}]"
        ))
    };
    let kafka = json!({"brokers": "${KAFKA_BROKERS}", "topics": ["clicks"], "group": "reader"});
    for package in ["storm.kafka", "org.apache.storm.kafka"] {
        let imported = import(package, "{name: scheme, ref: many}");
        let spout = json!({"kafka": kafka, "outputs": [{"str": "value"}]});
        assert_eq!(imported.document["spouts"]["in"], spout);
        assert_eq!(imported.plan().components[0].outputs[0].fields, ["str"]);
        imported.assert_notes(&["KAFKA_BROKERS", "polybolt seek"]);
    }
    let raw = json!({"kafka": kafka, "format": "bytes", "outputs": [{"bytes": "value"}]});
    assert_eq!(import("storm.kafka", "").document["spouts"]["in"], raw);
}

#[test]
fn a_resource_that_is_in_a_jar_is_a_note() {
    let imported =
        flux(&format!("includes: [{{resource: true, file: /defaults.yaml}}]\nspouts: [{SPOUT}]"));
    imported.assert_notes(&["the resource /defaults.yaml is left out"]);
}

#[test]
fn an_empty_list_and_the_names_of_storm_s_plugins_are_no_secrets() {
    for (list, expected) in [("[]", json!([])), ("['a.AutoTGT']", json!(["a.AutoTGT"]))] {
        let text = format!(
            "config:\n  topology.auto-credentials: ${{topology.auto-credentials}}\n  tokens: ${{db.token}}\nspouts: [{SPOUT}]"
        );
        let properties = format!("topology.auto-credentials={list}\ndb.token=[]");
        let imported =
            try_files(&[("flux.yaml", &text), ("filter.properties", &properties)]).unwrap();
        let config = json!({"topology.auto-credentials": expected, "tokens": []});
        assert_eq!(imported.document["config"], config);
    }
}

#[test]
fn passwords_become_variables_wherever_they_stand() {
    let imported = flux(&format!(
        "config:
  db: {{password: secret-one, url: 'mysql://me:secret-two@db/x', port: 3306}}
  cache: {{password: 987654}}
spouts: [{}]",
        SPOUT.replace("[run]", "[run, --token, secret-three, --api-key=secret-four]")
    ));
    let wanted = json!({
        "db": {"password": "${PASSWORD}", "url": "mysql://me:${URL_PASSWORD}@db/x", "port": 3306},
        "cache": {"password": "${PASSWORD_2}"},
    });
    assert_eq!(imported.document["config"], wanted);
    let command = json!(["run", "--token", "${TOKEN}", "--api-key=${COMMAND_PASSWORD}"]);
    assert_eq!(imported.document["spouts"]["in"]["command"], command);
    imported
        .assert_notes(&["set the variable PASSWORD_2 to the secret in `config.cache.password`"]);
    assert!(!imported.notes.contains("secret-"));
}

#[test]
fn a_file_that_flux_would_refuse_is_refused_with_its_place() {
    for (text, wanted) in [
        ("name: [".to_owned(), "flux.yaml:2:1: error: this is not valid YAML"),
        ("name: t".to_owned(), "it has no `spouts`"),
        ("topologySource: {className: my.Source}".to_owned(), "Java code builds"),
        ("spouts: {lines: {}}".to_owned(), "1:9: error: a list is needed"),
        ("spouts: [{id: a}]".to_owned(), "`className` is missing"),
        ("includes: [{file: absent.yaml}]".to_owned(), "this file is not in"),
        (
            format!("spouts: [{SPOUT}]\nstreams: [{{from: in, to: x}}]"),
            "2:26: error: no spout or bolt",
        ),
        (format!("spouts: [{}]", SPOUT.replace("[[run], [a, b]]", "[]")), "must be a command"),
    ] {
        let error = try_files(&[("flux.yaml", &text)]).err().unwrap();
        assert!(error.contains(wanted), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_written_so_that_it_reads_back_unchanged(
        text in r#"(\$|\{|\}|\$\{|[\x00-\x{a0}]|\x{2028}|\x{feff}|😀|null|1e3|: | #){0,8}"#,
        number in prop::num::f64::NORMAL,
    ) {
        let config = json!({"it": {&text: [text, number]}});
        let document = json!({"name": "t", "config": config, "spouts": {"s": {"command": "x"}}});
        let written = write::yaml(document.as_object().unwrap());
        let plan = crate::parse(&written, Path::new("/"), &AnyVariable).topology.unwrap().plan;
        prop_assert_eq!(&plan.components[0].process().unwrap().conf["it"], &config["it"]);
    }
}

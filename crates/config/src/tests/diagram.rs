use super::*;

#[test]
fn the_diagram_shows_every_component_and_edge() {
    let topology = checked(
        "name: t
spouts:
  lines: {kafka: {topics: [a, b]}, dead_letters: {kafka: {topic: dead}}}
bolts:
  split: {command: x, inputs: [lines], outputs: {default: [word], rejects: [line, why]}}
  count: {command: x, parallelism: 2, inputs: [{from: split, grouping: {fields: [word]}}]}
sinks:
  bad: {inputs: [{from: split, stream: rejects}], file: {path: bad.jsonl}}",
    );
    let expected = r#"flowchart LR
  n0[("bad<br>file")]
  n1["count<br>2 tasks"]
  n2(["lines<br>Kafka a, b"])
  n3[("lines.dead_letters<br>Kafka dead")]
  n4["split"]
  n2 -.-> n3
  n2 -->|"value"| n4
  n4 -->|"rejects with line, why"| n0
  n4 -->|"word<br>by word"| n1"#;
    assert_eq!(mermaid(&topology), expected);
}

#[test]
fn names_stay_text_and_secrets_stay_out() {
    let topology = checked(
        r#"name: t
spouts:
  '"]) <b>_a_</b> #1;': {kafka: {topics: ["${DB_PASSWORD}"]}}"#,
    );
    let diagram = mermaid(&topology);
    let name = "#34;#93;#41; #60;b#62;#95;a#95;#60;#47;b#62; #35;1#59;";
    assert!(diagram.contains(&format!("n0([\"{name}<br>Kafka ")), "{diagram}");
    assert!(!diagram.contains("horse"), "{diagram}");
}

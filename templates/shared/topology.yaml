# yaml-language-server: $schema=topology.schema.json
name: __NAME__
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

spouts:
  sentences:
    # To read a topic instead: kafka: {topics: [sentences]}
    file: {path: sentences.txt}
    retry: {attempts: 3}
    dead_letters: {file: {path: dead.jsonl}}

bolts:
  split:
    command: __COMMAND__
    inputs: [sentences]
    outputs: [word]

sinks:
  words:
    inputs: [split]
    file: {path: "-"} # standard output

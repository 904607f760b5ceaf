name: sessions
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
config:
  gap_minutes: 30

spouts:
  clicks:
    kafka:
      topics: [clicks]
    format: json
    outputs: [value.user, value.page]
    event_time: {field: value.ts, lag: 2m}
    dead_letters: {file: {path: dead.jsonl}}

bolts:
  sessions:
    command: [python3, sessions.py]
    parallelism: 2
    keyed: {order: time}
    inputs:
      - {from: clicks, grouping: {fields: [user]}}
    outputs: [user, start, end, clicks, entry, exit, ended_by]

sinks:
  topic:
    inputs: [sessions]
    kafka: {topic: sessions, key: user}
  screen:    # Only for watching: a file sink may repeat a line after a crash.
    inputs: [sessions]
    file: {path: "-"}

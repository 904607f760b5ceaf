# The shape `batches` of the three programs beside it. CLASS stands for a class's command.
name: batches
kafka:
  brokers: ${BROKERS:-localhost:9092}
  properties: {client.id: shapes}
config: {ratio: 0.5, code: "007", tags: [é, 😀], nested: {flag: true}, plain: "$${NOT}"}
exactly_once: {batch_size: 500, interval: 250ms}
drain_timeout: 1m
spouts:
  lines:
    kafka: {topics: [lines], start: "2026-01-31T09:00:00Z"}
    format: json
    outputs: [value.text, {uid: value.user.id}]
    where: {value.country: [DE, FR]}
    retry: {attempts: 5, max_backoff: 1.5s}
    dead_letters: {kafka: {topic: dead}}
bolts:
  split:
    command: [CLASS]
    parallelism: 2
    inputs: [lines]
    outputs: {default: [word], rejects: [line, why]}
  count:
    command: [node, count.js]
    env: {MODE: exact}
    state: {shards: 8}
    inputs:
      - {from: split, grouping: {fields: [word]}}
      - {from: split, stream: rejects, grouping: global}
    outputs: [word, count]
    hold_timeout: 2m
sinks:
  out:
    inputs: [count]
    sql: {url: "sqlite:counts.db", table: counts, key: [word], add: [count]}

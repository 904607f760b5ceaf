name: trending
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
exactly_once: {batch_size: 10000, interval: 1s}
config:
  database: ${TRENDS_DB:-trends.db}

spouts:
  tweets:
    kafka:
      topics: [tweets]
    format: json
    outputs: [value.user, value.text, value.ts]
    event_time: {field: value.ts, idle: 1m}
    dead_letters: {file: {path: dead.jsonl}}

bolts:
  hashtags:
    command: [ruby, hashtags.rb]
    inputs: [tweets]
    outputs: [user, tag, ts]
  mentions:
    command: [ruby, mentions.rb]
    parallelism: 2
    state: {shards: 8}
    inputs:
      - {from: hashtags, grouping: {fields: [user, tag]}}
    outputs: [tag, step]
  count:
    command: [ruby, count.rb]
    inputs: [mentions]
    outputs: [tag, step, count]
  trends:
    command: [ruby, trends.rb]
    parallelism: 2
    state: {shards: 8}
    inputs:
      - {from: count, grouping: {fields: [tag]}}

name: trending
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

spouts:
  tweets:
    kafka:
      topics: [tweets]
    format: json
    outputs: [value.user, value.text]
    event_time: {field: value.ts, lag: 5s}
    dead_letters: {file: {path: dead.jsonl}}

bolts:
  hashtags:
    command: [ruby, hashtags.rb]
    inputs: [tweets]
    outputs: [user, tag]
  mentions:
    command: [ruby, mentions.rb]
    parallelism: 2
    keyed: {order: time, ttl: 1h}
    inputs:
      - {from: hashtags, grouping: {fields: [user, tag]}}
    outputs: [tag]
  counts:
    inputs:
      - {from: mentions, grouping: {fields: [tag]}}
    window: {size: 5s}
    aggregate: {mentions: count}
  trends:
    command: [ruby, trends.rb]
    keyed: {order: time}
    inputs:
      - {from: counts, grouping: {fields: [tag]}}
    outputs: [tag, rate]
  top:
    inputs:
      - {from: trends, grouping: global}
    window: {size: 1m}
    aggregate: {tags: {top: {n: 3, by: rate}}}
  chart:
    command: [ruby, chart.rb]
    inputs: [top]
    outputs: [time, top]

sinks:
  topic:
    inputs: [top]
    kafka: {topic: trending}
    format: json
  screen:
    inputs: [chart]
    file: {path: "-"}

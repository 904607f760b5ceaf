name: enrich
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
config:
  service: ${CUSTOMERS_URL:-http://127.0.0.1:8321}
  topics: {order: enriched-orders, refund: enriched-refunds}    # by an event's `kind`

spouts:
  events:
    kafka:
      topics: [events]
    format: json
    outputs: [key, value]
    carry: [topic, partition, offset, headers]
    retry: {attempts: 2, backoff: 1s}
    dead_letters: {file: {path: dead.jsonl}}

bolts:
  lookup:
    command: [ruby, lookup.rb]
    parallelism: 2
    concurrency: 16
    rate_limit: 50/s
    inputs: [events]
    outputs: [topic, key, event, headers]

sinks:
  enriched:
    inputs: [lookup]
    kafka: {topic: {field: topic}, key: key, value: event, headers: headers}
  screen:    # Only for watching.
    inputs: [lookup]
    file: {path: "-"}

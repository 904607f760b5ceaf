name: join
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
exactly_once: {batch_size: 10000, interval: 1s}
config:
  database: ${JOIN_DB:-join.db}
  window_seconds: 600    # how far apart an order and its payment may be
  grace_seconds: 60      # how far a record may lag behind an earlier one of its partition

spouts:
  orders:
    kafka:
      topics: [orders]
    format: json
    event_time: {field: value.ts, idle: 1m}
    dead_letters: {file: {path: dead-orders.jsonl}}
  payments:
    kafka:
      topics: [payments]
    format: json
    event_time: {field: value.ts, idle: 1m}
    dead_letters: {file: {path: dead-payments.jsonl}}

bolts:
  keys:
    command: [python3, keys.py]
    inputs: [orders, payments]
    outputs:
      orders: [order_id, ts, record]
      payments: [order_id, ts, record]
  join:
    command: [python3, join.py]
    parallelism: 2
    state: {shards: 8}
    inputs:
      - {from: keys, stream: orders, grouping: {fields: [order_id]}}
      - {from: keys, stream: payments, grouping: {fields: [order_id]}}
    outputs: [order_id, order, payment]

sinks:
  paid:
    inputs: [join]
    kafka: {topic: paid-orders, key: order_id}
  screen:    # Only for watching: a file sink may repeat a line after a crash.
    inputs: [join]
    file: {path: "-"}

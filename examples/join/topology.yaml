name: join
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

spouts:
  orders:
    kafka: {topics: [orders]}
    format: json
    outputs: [value.order_id, value.user, value.cents]
    event_time: {field: value.ts, lag: 1m}
    dead_letters: {file: {path: dead-orders.jsonl}}
  payments:
    kafka: {topics: [payments]}
    format: json
    outputs: [value.order_id, {paid_cents: value.cents}]
    event_time: {field: value.ts, lag: 1m}
    dead_letters: {file: {path: dead-payments.jsonl}}
  users:
    kafka: {topics: [users]}
    format: json
    outputs: [value.user, value.country]
    dead_letters: {file: {path: dead-users.jsonl}}

bolts:
  located:    # emits order_id, user, cents, country
    inputs:
      - {from: orders, grouping: {fields: [user]}}
      - {from: users, grouping: {fields: [user]}}
    join: {table: users}
  paid:       # emits those, and paid_cents
    inputs:
      - {from: located, grouping: {fields: [order_id]}}
      - {from: payments, grouping: {fields: [order_id]}}
    join: {within: 10m}

sinks:
  topic:
    inputs: [paid]
    kafka: {topic: paid-orders, key: order_id}
  screen:     # Only for watching: a file sink may repeat a line after a crash.
    inputs: [paid]
    file: {path: "-"}

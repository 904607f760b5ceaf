name: unpaid
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

spouts:
  orders:
    kafka:
      topics: [orders]
    format: json
    outputs: [value.order, value.cents]
    event_time: {field: value.ts, lag: 5m}
    dead_letters: {file: {path: dead-orders.jsonl}}
  payments:
    kafka:
      topics: [payments]
    format: json
    outputs: [value.order, value.cents]
    event_time: {field: value.ts, lag: 5m}
    dead_letters: {file: {path: dead-payments.jsonl}}

bolts:
  unpaid:
    command: [dotnet, bin/Release/net10.0/Unpaid.dll]
    parallelism: 2
    keyed: {order: time, ttl: 30days}
    inputs:
      - {from: orders, grouping: {fields: [order]}}
      - {from: payments, grouping: {fields: [order]}}
    outputs: [order, owed, due]

sinks:
  reminders:
    inputs: [unpaid]
    kafka: {topic: unpaid-orders, key: order}
  screen:    # Only for watching: a file sink may repeat a line after a crash.
    inputs: [unpaid]
    file: {path: "-"}

name: breaches
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

spouts:
  events:
    kafka:
      topics: ["${TOPIC:-breaches}"]
    format: json
    where:
      value: {matches: '\S'}     # a blank event is acked
    outputs: [value.address, value.leak, partition, offset]
    retry: {attempts: 5}
    dead_letters:
      file:
        path: ${DEAD_LETTERS:-dead.jsonl}

bolts:
  lookup:
    command: [dotnet, lookup/bin/Release/net10.0/Lookup.dll]
    parallelism: ${TASKS:-1}
    concurrency: ${CONCURRENCY:-24}
    batch:
      size: ${BATCH_SIZE:-100}   # the most that one table transaction takes
      age: 1s
    config:
      table_url: ${TABLE_URL:-http://127.0.0.1:10002/breaches/addresses}
      account: ${TABLE_ACCOUNT:-breaches}
      account_key: ${TABLE_ACCOUNT_KEY}
      lanes: !!int ${LANES:-4}
    inputs: [events]
    outputs: [address, domain, first_leak]

sinks:
  addresses:
    inputs: [lookup]
    sql:
      url: ${DATABASE_URL:-sqlite:breaches.db}
      table: addresses
      key: [address]

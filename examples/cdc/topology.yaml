name: cdc
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

spouts:
  changes:
    kafka: {topics: [shop.public.customers]}
    key_format:
      avro: {schema: key.avsc, registry: "${REGISTRY_URL:-http://localhost:8081}"}
    format:
      avro: {schema: envelope.avsc, registry: "${REGISTRY_URL:-http://localhost:8081}"}
    outputs:
      - key.id
      - value.op
      - value.after.handle
      - value.after.balance
      - value.after.joined
      - value.after.updated_at

sinks:
  replica:
    inputs: [changes]
    sql:
      url: ${DATABASE_URL:-sqlite:replica.db}
      table: customers
      key: [id]
      cast: {joined: epoch_days, updated_at: epoch_us}
      # A tombstone has no value, and so no `op`.
      delete_when: {op: [d, null]}

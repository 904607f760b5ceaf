name: cdc
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

spouts:
  changes:
    kafka: {topics: [shop.public.customers]}
    format: {debezium: json}

sinks:
  replica:
    inputs: [changes]
    sql:
      url: ${DATABASE_URL:-sqlite:replica.db}
      table: customers

# frozen_string_literal: true

require "polybolt"
require_relative "count"
require_relative "hashtags"
require_relative "mentions"
require_relative "trends"

Polybolt::Topology.run "trending" do
  kafka brokers: "${KAFKA_BROKERS:-localhost:9092}"
  exactly_once batch_size: 10_000, interval: "1s"
  config database: "${TRENDS_DB:-trends.db}"

  spout :tweets do
    kafka topics: %w[tweets]
    format :json
    outputs "value.user", "value.text", "value.ts"
    event_time field: "value.ts", idle: "1m"
    dead_letters file: { path: "dead.jsonl" }
  end

  bolt :hashtags, Hashtags, inputs: :tweets, outputs: %i[user tag ts]

  bolt :mentions, Mentions, parallelism: 2, state: { shards: 8 } do
    inputs from: :hashtags, grouping: { fields: %i[user tag] }
    outputs :tag, :step
  end

  bolt :count, Count, inputs: :mentions, outputs: %i[tag step count]

  bolt :trends, Trends, parallelism: 2, state: { shards: 8 } do
    inputs from: :count, grouping: { fields: %i[tag] }
  end
end

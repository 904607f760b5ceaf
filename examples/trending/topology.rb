# frozen_string_literal: true

require "polybolt"
require_relative "chart"
require_relative "hashtags"
require_relative "mentions"
require_relative "trends"

Polybolt::Topology.run "trending" do
  kafka brokers: "${KAFKA_BROKERS:-localhost:9092}"

  spout :tweets do
    kafka topics: %w[tweets]
    format :json
    outputs "value.user", "value.text"
    event_time field: "value.ts", lag: "5s"
    dead_letters file: { path: "dead.jsonl" }
  end

  bolt :hashtags, Hashtags, inputs: :tweets, outputs: %i[user tag]

  bolt :mentions, Mentions, parallelism: 2, keyed: { order: :time, ttl: "1h" } do
    inputs from: :hashtags, grouping: { fields: %i[user tag] }
    outputs :tag
  end

  bolt :counts, window: { size: "5s" } do
    inputs from: :mentions, grouping: { fields: %i[tag] }
    aggregate mentions: :count
  end

  bolt :trends, Trends, keyed: { order: :time } do
    inputs from: :counts, grouping: { fields: %i[tag] }
    outputs :tag, :rate
  end

  bolt :top, window: { size: "1m" } do
    inputs from: :trends, grouping: :global
    aggregate tags: { top: { n: 3, by: :rate } }
  end

  bolt :chart, Chart, inputs: :top, outputs: %i[time top]

  sink :topic, inputs: :top, kafka: { topic: "trending" }, format: :json
  sink :screen, inputs: :chart, file: { path: "-" }
end

# frozen_string_literal: true

# Builds the topology that SHAPE names. shapes.py and Shapes/ build the same.

require "pathname"
require "polybolt"

class Split < Polybolt::Bolt
  def process(tuple) = tuple[:value].split.each { |word| emit [word] }
end

class Label < Polybolt::State
  def initialize(label)
    super()
    @label = label
  end

  def update(tuples) = @words = tuples.map { |tuple| tuple[:word] }
  def commit(_batch) = @words.each { |word| emit [@label + word] }
end

puts "building"

case ENV.fetch("SHAPE")
when "batches"
  Polybolt::Topology.run "batches", drain_timeout: "1m" do
    kafka brokers: "${BROKERS:-localhost:9092}", properties: { "client.id" => :shapes }
    config ratio: 0.5, code: "007", tags: %w[é 😀], nested: { flag: true }, plain: "$${NOT}"
    exactly_once batch_size: 500, interval: "250ms"
    lines = spout :lines, retry: { attempts: 5, max_backoff: "1.5s" } do
      kafka topics: %w[lines], start: Time.utc(2026, 1, 31, 9)
      format :json
      outputs "value.text", uid: "value.user.id"
      where "value.country": %w[DE FR]
      dead_letters kafka: { topic: :dead }
    end
    split = bolt :split, Split, parallelism: 2, inputs: lines, outputs: { default: %i[word], rejects: %i[line why] }
    bolt :count do |count|
      count.command "node", Pathname("count.js")
      count.env(MODE: :exact).state(shards: 8)
      count.inputs [{ from: split, grouping: { fields: :word } }, { from: split, stream: :rejects, grouping: :global }]
      count.outputs :word, :count
      count.set :hold_timeout, "2m"
    end
    sink :out, inputs: :count, sql: { url: "sqlite:counts.db", table: :counts, key: :word, add: :count }
  end
when "hosts"
  Polybolt::Topology.run "hosts" do
    cluster partitions: 4
    exactly_once false
    spout :lines, kafka: { topics: :lines }, ordered: :none, retry: { breaker_timeout: "5m" }
    bolt :split, Split, outputs: %i[word count], tick: "5s", rate_limit: "100/s" do
      inputs from: :lines, grouping: :all, scope: :host
    end
    sink :out, inputs: :split, kafka: { topic: :words, key: :word }
    sink :sums, inputs: :split, sql: { url: "sqlite:counts.db", table: :counts, key: :word, add: :count }
  end
when "state"
  by_user = ->(from) { { from:, grouping: { fields: %i[user] } } }
  Polybolt::Topology.run "state", state_memory: "64MiB" do
    spout :clicks, kafka: { topics: %w[clicks] }, format: :json do
      outputs "value.user", "value.cents"
      event_time lag: "5s", idle: :never
    end
    users = spout :users, kafka: { topics: %w[users] }, format: :json, outputs: %w[value.user value.country]
    bolt :fresh, inputs: by_user[:clicks], dedupe: { within: "365days" }
    bolt(:located, inputs: [by_user[:fresh], by_user[:users]]) { join table: users, as_of: true, type: :inner }
    bolt :revenue do
      inputs from: :located, grouping: { fields: %i[country] }
      window size: "1day", time_zone: "Europe/Berlin"
      late :drop
      aggregate clicks: :count, cents: { sum: :cents }, best: { top: { n: 3, by: :cents } }
    end
    bolt(:split, command: %w[node split.js], inputs: { from: :revenue, grouping: :global }) { keyed }
    bolt :visits, command: %w[node visits.js], inputs: by_user[:clicks], window: { gap: "30m", late: :drop }
  end
when "words"
  Polybolt::Topology.run "words" do
    exactly_once
    spout :lines, file: { path: "${WORK}/in.txt" }
    bolt :split, Split, parallelism: 2, inputs: :lines, outputs: :word
    bolt :shout, command: %w[python3 ${PROGRAMS}/shout.py], inputs: :split, outputs: :word
    label = bolt "label: é", -> { Label.new("#") }, cwd: "${WORK}", state: { shards: 2 }, outputs: :tag do
      inputs from: :shout, grouping: { fields: :word }
    end
    sink :out, inputs: label, file: { path: "-" }
  end
when "mistakes"
  Polybolt::Topology.run "mistakes" do
    spout :lines, file: { path: "in.txt" }
    bolt :split, Split do
      inputs "lnes"
      paralelism 2
      hold_timeout "soon"
    end
    sink :lines, inputs: :split, file: { path: "${NOWHERE}" }
  end
when "unfit"
  Polybolt::Topology.run "unfit", config: { range: 1..2 }
end

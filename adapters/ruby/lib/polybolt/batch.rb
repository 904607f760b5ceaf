# frozen_string_literal: true

module Polybolt
  # A batch of `exactly_once`, as one task sees it. A replay differs only in `attempt`.
  #
  # `txid` and `attempt` count from 1. `time` (when it was cut) and `watermark` (the event time that every
  # partition has reached; 0 at first) are epoch milliseconds. `journal_id` is random for each journal.
  # `shard` is nil for an aggregator.
  Batch = Struct.new(:txid, :attempt, :time, :watermark, :journal_id, :shard) do
    # @api private
    def self.from_frame(entries) = new(*members.map { |name| entries[name.name] }).freeze
  end
end

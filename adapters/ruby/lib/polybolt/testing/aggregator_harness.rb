# frozen_string_literal: true

require_relative "share_harness"

module Polybolt
  module Testing
    # Runs an aggregator on the calling thread.
    class AggregatorHarness < ShareHarness
      # @option options [String] :journal_id ("test")
      # @see Harness#initialize
      def initialize(aggregator, **options) = super(aggregator, shard: nil, **options)

      # Runs what has been fed as one batch, whose time is the fake clock's.
      # @param watermark [Integer, nil] in epoch milliseconds; it stays where it was, unless given
      # @param final [Boolean] whether the input ends with it
      def complete(watermark: nil, final: false)
        run_next(watermark, final)
        self
      end
    end
  end
end

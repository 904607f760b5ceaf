# frozen_string_literal: true

require_relative "shares"

module Polybolt
  module Runners
    # Keeps an instance of a state for each shard, for as long as its memory is sure to match its store.
    class State < Shares
      def initialize(...)
        super
        @states = {}
        @last_txids = {}
      end

      def kind = "state"
      def start = require_offer("state", "in its part of the topology, such as `state: {shards: 64}`")
      def finish = forget

      def forget
        discard(@states.first.first) until @states.empty?
      end

      private

      def begin_share(_batch)
        @tuples = []
        @checked = false
      end

      def gather(tuple) = @tuples << tuple

      def complete
        shard = @batch.shard
        @places = Places.among(@tuples) if @saw_decimals && @tuples.any?(DecimalTuple)
        discard(shard) unless @last_txids[shard] == @batch.txid - 1
        commit(@states[shard] ||= @component.polybolt_twin(shard).tap { |state| prepare(state) })
        @last_txids[shard] = @batch.txid
      rescue *FAILURES
        discard(shard)
        raise
      ensure
        @tuples = nil
      end

      def commit(state)
        empty = @tuples.empty?
        state.polybolt_in_share = true
        state.begin_commit(@batch)
        state.update(@tuples)
        state.commit(@batch)
        warn_of_no_check unless empty || @checked || @warned
      ensure
        state.polybolt_in_share = false
      end

      def warn_of_no_check
        @warned = true
        @link.log("warn", "#{@component.class} committed without checking its stored txid, so a store that has lost " \
                          "data would go unnoticed: write only if batch.new?(stored_journal_id, stored_txid)")
      end

      def discard(shard)
        state = @states.delete(shard) or return
        logging_errors("closing shard #{shard}") { state.close }
      end
    end
  end
end

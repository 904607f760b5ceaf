# frozen_string_literal: true

require_relative "batch_component"
require_relative "runners/state"

module Polybolt
  # One shard's data under `exactly_once`, which takes each batch once although a commit may be repeated.
  # Raising has the share sent again.
  #
  # The object that is run is only a pattern: each shard gets its own, made with the same arguments.
  # One is closed and replaced whenever its memory may differ from its store.
  class State < BatchComponent
    def self.new(...)
      super(...).tap { |state| state.polybolt_maker = -> { new(...) } }
    end

    # @api private
    attr_writer :polybolt_maker, :polybolt_shard

    # @return [Integer] which shard this is, from 0. It is set before `prepare` runs
    def shard = @polybolt_shard

    # Hook: starts a commit. Every shard commits every batch, empty or not.
    def begin_commit(_batch); end

    # Hook: takes the shard's whole share, once, in the same order at each replay.
    def update(_tuples) = polybolt_missing("update(tuples)")

    # Hook: stores the data, the journal id and the txid atomically, and only if {Batch#new?}.
    # A repeated commit must emit what the first did.
    def commit(_batch) = polybolt_missing("commit(batch)")

    # @api private
    def polybolt_twin(shard) = @polybolt_maker.call.tap { |state| state.polybolt_shard = shard }

    # @api private
    def polybolt_runner_class(_concurrency) = Runners::State
  end
end

# frozen_string_literal: true

require_relative "bolt"
require_relative "runners/batching"

module Polybolt
  # Handles tuples in groups. Returning from {#process_batch} acks the batch, and raising fails it.
  class BatchingBolt < Bolt
    # Hook: names the tuple's group. By default there is one.
    def group_key(_tuple) = nil

    # Hook: handles one group's tuples, oldest first. An emit is anchored to all of them.
    def process_batch(_key, _tuples)
      raise Fatal, "#{self.class} must define process_batch(key, tuples)"
    end

    # Hook: the size of a full batch, where the topology has no `batch.size`.
    def batch_size = 100

    # Hook: the seconds that a partial batch waits, where the topology has no `batch.age`.
    def batch_age = 1.0

    # @api private
    def polybolt_runner_class(_concurrency) = Runners::Batching
  end
end

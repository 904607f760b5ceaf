# frozen_string_literal: true

require_relative "harness"

module Polybolt
  module Testing
    # Runs a spout on the calling thread. Making one also runs its `activate`.
    class SpoutHarness < Harness
      def initialize(...)
        super
        handle("op" => "activate")
      end

      # Calls `next_tuple` until it has emitted `count` tuples, emits nothing, or finishes.
      def poll(count = 1) = handle("op" => "next", "count" => count)

      # Acks the oldest pending tuple with this id.
      def ack(id) = handle("op" => "settle", "acks" => [[number_of(id), 1]])

      # Fails the oldest pending tuple with this id.
      def fail_tuple(id) = handle("op" => "settle", "fails" => [[number_of(id), 1]])

      # @return [Array] the ids that await an answer
      def pending = @runner.pending.values

      # Whether the spout has called `finish`, with no failure since.
      def finished? = @runner.ended?

      # Runs `deactivate`, then `close`.
      def close
        handle("op" => "deactivate")
        super
      end

      private

      def number_of(id)
        @runner.pending.key(id) or raise ArgumentError, "no pending tuple has the id #{id.inspect}"
      end
    end
  end
end

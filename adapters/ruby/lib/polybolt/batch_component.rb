# frozen_string_literal: true

require_relative "component"
require_relative "transient"

module Polybolt
  # What the kinds of bolt that need `exactly_once` have in common.
  class BatchComponent < Component
    extend Transient::Listing

    # @api private
    def self.manual_ack? = false

    # @api private
    attr_writer :polybolt_in_share

    # Adds a tuple to the batch.
    #
    # @param values [Array] one value for each field of the stream
    # @param task [Integer] the receiver, on a direct stream
    # @raise [EmitError]
    def emit(values, stream: nil, task: nil)
      unless @polybolt_in_share
        raise EmitError, "an emit here would belong to no batch: an aggregator emits in aggregate and complete, " \
                         "and a state in begin_commit, update and commit"
      end

      stream || task ? @polybolt_runner.emit(values, stream:, task:) : @polybolt_emitter.emit(values)
      nil
    end

    private

    def polybolt_missing(hook) = raise(Fatal, "#{self.class} must define #{hook}")
  end
end

# frozen_string_literal: true

module Polybolt
  # The base of this library's errors.
  class Error < StandardError; end

  # Raise it for a bad record that no retry can cure: the record goes straight to the dead letters.
  class Reject < Error; end

  # Raise it to have the record replayed later, with no attempt charged.
  class Retry < Error
    MAX_MILLISECONDS = 2**40

    # @return [Numeric] the seconds to wait
    attr_reader :after

    # `raise Retry, after: 2` hands its keywords over as one Hash.
    def self.exception(why = nil) = why.is_a?(Hash) ? new(**why) : new(why)

    # @param after [Numeric] seconds; a moment that has passed means now
    def initialize(why = nil, after:)
      unless after.is_a?(Numeric) && after.real? && after.finite?
        raise ArgumentError, "after: takes a finite number of seconds, not #{after.inspect}"
      end

      @after = [after, 0].max
      super(why || "the bolt asked to try again in #{@after} s")
    end

    # @api private
    def milliseconds = [after * 1000, MAX_MILLISECONDS].min.round(3).ceil
  end

  # Raise it to stop the whole run with exit status 1.
  class Fatal < Error; end

  # `emit` was given something that cannot be delivered. Nothing of that tuple was sent.
  class EmitError < Error; end

  # A key's state was given something that cannot be stored, or was used after its call.
  class StateError < Error; end

  # The other end of the pipes does not speak the protocol, or has gone.
  class ProtocolError < Error; end

  # What user code may raise at the cost of one tuple. Anything else ends the process.
  FAILURES = [StandardError, ScriptError, SystemStackError].freeze
end

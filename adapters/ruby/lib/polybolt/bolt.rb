# frozen_string_literal: true

require_relative "component"
require_relative "transient"
require_relative "runners/serial"
require_relative "runners/concurrent"

module Polybolt
  # Handles tuples one by one. Returning from {#process} acks the tuple, and raising fails it.
  #
  #   class Split < Polybolt::Bolt
  #     def process(tuple)
  #       tuple[:value].split.each { |word| emit [word] }
  #     end
  #   end
  #
  #   Split.run
  class Bolt < Component
    extend Transient::Listing

    # Turns off the ack at the handler's return: the bolt calls {#ack} itself, then or later.
    def self.manual_ack
      define_singleton_method(:manual_ack?) { true }
    end

    def self.manual_ack? = false

    # Hook: handles one tuple. With `concurrency` above 1 it runs on several threads at once.
    def process(_tuple)
      raise Fatal, "#{self.class} must define process(tuple)"
    end

    # Hook: runs at the topology's `tick` period, while no handler does.
    def tick; end

    # Sends a tuple, anchored to the input being handled. Any thread may call it.
    #
    # The options are one Hash because keyword parameters would slow every plain emit.
    #
    # @param values [Array] one value for each field of the stream
    # @option options [String, Symbol] :stream ("default")
    # @option options [Tuple, Array<Tuple>] :anchors other inputs to anchor to; `[]` for none, except under
    #   `exactly_once`, where a handler's emit always belongs to its input
    # @option options [Integer] :task the receiver, on a direct stream
    # @option options [Boolean] :need_task_ids return the receiving tasks; in the classic dialect only
    # @raise [EmitError]
    def emit(values, options = nil)
      options ? polybolt_runner.emit(values, **options) : (@polybolt_emitter || polybolt_runner).emit(values)
    end

    # Finishes a tuple. Only a tuple's first answer counts.
    def ack(tuple) = polybolt_runner.ack([tuple])

    # Fails a tuple, so that its record is replayed.
    # @param why [String, Exception] an exception counts as if raised
    def fail_tuple(tuple, why = "failed by the bolt") = polybolt_runner.fail_tuples([tuple], why)

    # Sends a tuple's record to the dead letters, with no retry.
    # @param why [String, Exception]
    def reject(tuple, why) = polybolt_runner.fail_tuples([tuple], why, reject: true)

    # Has a tuple's record replayed after that many seconds, with no attempt charged.
    def retry_tuple(tuple, why = nil, after:) = polybolt_runner.fail_tuples([tuple], Retry.new(why, after:))

    # @api private
    def polybolt_runner_class(concurrency) = concurrency > 1 ? Runners::Concurrent : Runners::Serial
  end
end

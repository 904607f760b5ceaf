# frozen_string_literal: true

require_relative "component"
require_relative "runners/spout"

module Polybolt
  # A source of tuples. A hook that raises is logged, and the spout carries on.
  class Spout < Component
    # Hook: emits something if there is anything, and returns soon either way.
    def next_tuple
      raise Fatal, "#{self.class} must define next_tuple"
    end

    # Hook: everything anchored to the tuple with this id is finished.
    def ack(_id); end

    # Hook: the tuple with this id has failed. Emitting it again is the spout's job.
    def fail_tuple(id)
      logger.warn("the tuple #{id.inspect} failed and is dropped: define fail_tuple(id) to retry it")
    end

    # Hook: runs before the first {#next_tuple}.
    def activate; end

    # Hook: the run is ending. Acks and failures may still come.
    def deactivate; end

    # Sends a tuple. Any thread may call it.
    #
    # @param values [Array] one value for each field of the stream
    # @param id [Object] anything but nil tracks the tuple, and comes back in {#ack} or {#fail_tuple}
    # @param task [Integer] the receiver, on a direct stream
    # @param need_task_ids [Boolean] return the receiving tasks; in the classic dialect only
    # @raise [EmitError]
    def emit(values, id: nil, stream: nil, task: nil, need_task_ids: false)
      polybolt_runner.emit(values, id:, stream:, task:, need_task_ids:)
    end

    # Says that there is nothing more to emit. A later failure undoes it, so that the spout can retry.
    def finish = polybolt_runner.end_input

    # @api private
    def polybolt_runner_class(_concurrency) = Runners::Spout
  end
end

# frozen_string_literal: true

require_relative "batch_component"
require_relative "runners/window"

module Polybolt
  # One key's window. `key` is an Array of the grouping's fields. `start` and `end` are epoch milliseconds,
  # and `end` is the first that is outside it.
  Window = Struct.new(:key, :start, :end)

  # Reduces the tuples of each window. The host assigns and closes the windows, and keeps their accumulators.
  class WindowBolt < BatchComponent
    # Hook: returns an empty accumulator.
    def init = polybolt_missing("init")

    # Hook: returns the accumulator with the tuple added. It may change the one that it is given.
    def add(_accumulator, _tuple) = polybolt_missing("add(accumulator, tuple)")

    # Hook: returns one accumulator for two parts of a window. It may change either.
    def merge(_first, _second) = polybolt_missing("merge(first, second)")

    # Hook: emits what a {Window} comes to.
    def result(_accumulator, _window) = polybolt_missing("result(accumulator, window)")

    # Sends a tuple, with the window's last millisecond as its time. Only {#result} may.
    # @raise [EmitError]
    def emit(values, stream: nil) = polybolt_runner.emit(values, stream:)

    # @api private
    def polybolt_runner_class(_concurrency) = Runners::Window
  end
end

# frozen_string_literal: true

require_relative "batch_component"
require_relative "runners/keyed"

module Polybolt
  # A state machine for each key, whose state the host keeps. Returning from a hook keeps its changes and its emits,
  # and raising discards both. It must keep nothing in the process, since any task may get any key.
  #
  #   class Total < Polybolt::KeyedBolt
  #     def process(tuple, state)
  #       state.value = (state.value || 0) + tuple[:cents]
  #       emit [*state.key, state.value]
  #     end
  #   end
  class KeyedBolt < BatchComponent
    # Hook: handles one tuple, with the {KeyState} of its key.
    def process(_tuple, _state) = polybolt_missing("process(tuple, state)")

    # Hook: handles a timer that is due. Its name is a String.
    def on_timer(_name, _state) = polybolt_missing("on_timer(name, state), since it sets timers")

    # Sends a tuple, with the time of the tuple or the timer being handled.
    # @raise [EmitError]
    def emit(values, stream: nil) = polybolt_runner.emit(values, stream:)

    # @api private
    def polybolt_runner_class(_concurrency) = Runners::Keyed
  end
end

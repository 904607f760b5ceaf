# frozen_string_literal: true

require_relative "../key_state"
require_relative "turns"

module Polybolt
  module Runners
    # Calls a keyed bolt's hooks.
    class Keyed < Turns
      def kind = "keyed"

      def start
        require_offer("keyed", "in its part of the topology, such as `keyed: true`", "keyed bolt")
        super
      end

      private

      def emitting_hooks = "a keyed bolt emits in process and on_timer"

      def play(value, calls)
        @turn.value = @turn.load(value)
        @may_emit = true
        @index = 0
        while (call = calls[@index]) && !@turn.timer_before?(call[1])
          make(call, KeyState.new(@turn))
          @index += 1
        end
        @index
      ensure
        @may_emit = false
      end

      def make(call, state)
        tuple = tuple_of(call) if call.size > 2
        @turn.enter(@index, call[1], tuple)
        tuple ? @component.process(tuple, state) : @component.on_timer(call[0], state)
      ensure
        state.expire
      end

      def final_value = @turn.dump(@turn.value) { "state.value" }
    end
  end
end

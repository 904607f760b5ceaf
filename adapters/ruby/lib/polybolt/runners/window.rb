# frozen_string_literal: true

require_relative "turns"

module Polybolt
  module Runners
    # Calls a window bolt's hooks.
    class Window < Turns
      def kind = "window"

      def start
        require_offer("window", "in its part of the topology, such as `window: {size: 1m}`", "window bolt")
        super
      end

      private

      def emitting_hooks = "a window bolt emits only in result"

      def play(part, calls)
        @accumulator = @turn.load(part[0]) if part
        @fresh = part.nil?
        @closed = false
        @index = 0
        while (call = calls[@index])
          make(call)
          @index += 1
        end
        @index
      end

      def make(call)
        @accumulator = @component.init if @fresh
        case call[0]
        when Integer then add(tuple_of(call))
        when "merge" then @accumulator = @component.merge(@accumulator, @turn.load(call[1]))
        else close(Polybolt::Window.new(@turn.key, call[1], call[2]))
        end
        @fresh = false
      end

      def add(tuple)
        @turn.enter(@index, nil, tuple)
        added = @component.add(@accumulator, tuple)
        check_returned(added) if @fresh
        @accumulator = added
      end

      # `counts[word] += 1` as a method's last line returns the count, and the change in place would be lost.
      def check_returned(added)
        return if !(@accumulator in Hash | Array) || (added in Hash | Array) || @accumulator == @component.init

        raise Fatal, "#{@component.class}#add must return the accumulator, " \
                     "but it changed the #{@accumulator.class} in place and returned #{added.class}"
      end

      def close(window)
        @turn.enter(@index, nil, nil)
        @closed = @may_emit = true
        @component.result(@accumulator, window)
      ensure
        @may_emit = false
      end

      def final_value = @closed ? nil : [@turn.dump(@accumulator) { "the accumulator" }]
    end
  end
end

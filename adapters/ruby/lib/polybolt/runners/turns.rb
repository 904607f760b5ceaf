# frozen_string_literal: true

require_relative "serial"
require_relative "turn"

module Polybolt
  module Runners
    # What the runners of keyed bolts and window bolts share. The host keeps their state, and sends it in turns.
    #
    # A subclass has `play(value, calls)`, which makes a turn's calls and keeps `@index` at the one under way;
    # and `final_value`, which is what the host is to store.
    class Turns < Serial
      def initialize(...)
        super
        @turn = Turn.new(@link, setup)
        @deliveries = []
        @may_emit = false
      end

      def handle(frame)
        return super unless frame["op"] == "turns"

        first, turns, decimals = frame.values_at("id", "turns", "decimals")
        limit = first + turns.size
        timed { take_turns(turns, first, decimals) }
        @handled = @read = limit
        @hand.anchor = nil
      end

      def emit(values, stream: nil)
        raise EmitError, "an emit here would belong to no call: #{emitting_hooks}" unless @may_emit

        @turn.emit(values, stream_name(stream))
        nil
      end

      private

      def new_lane = nil

      def take_turns(turns, id, decimals)
        while (turn = turns.shift)
          @turn.start(@hand.anchor = id, turn[0], decimals)
          take_turn(id, turn[1], turn[2])
          id += 1
        end
      end

      def take_turn(id, value, calls)
        @index = nil
        done = play(value, calls)
        @turn.enter(@index = nil, nil, nil)
        @turn.finish(final_value, done, done == calls.size)
      rescue Fatal, ProtocolError
        raise
      rescue *FAILURES => e
        @link.fail_ids([id], Fault.of(e, @component.class.polybolt_retry_on), @index)
      end

      def tuple_of(call) = TimedTuple.new(call, @deliveries[call[0]] ||= delivery_for(call[0]))

      def delivery_for(input)
        source, stream = setup.offer[kind]["inputs"].fetch(input)
        delivery_of("source" => source, "stream" => stream, "id" => 0, "tuples" => [])
      end

      def handle_tuples(*) = raise(Fatal, "the host sent tuples to #{@component.class}, which takes only turns")

      def handle_tick(id)
        @handled = @read = id + 1
      end
    end
  end
end

# frozen_string_literal: true

require_relative "../restorer"
require_relative "../stored"

module Polybolt
  module Runners
    # The turn under way: one key's value, and what its calls have done. One object serves them all.
    # An effect is encoded when it is made, so nothing that the bolt changes later can reach it.
    class Turn
      attr_reader :key, :time

      attr_accessor :value

      def initialize(link, setup)
        @link = link
        @streams = setup.streams
        @stored = Stored.new(decimals: setup.decimals?)
        @keys = Values.new(decimals: setup.decimals?)
        @effects = []
        @bytes = 0
        @timers = {}
        @fetching = Mutex.new
      end

      # @param decimals [Boolean] whether its frame has any
      def start(id, key, decimals)
        @id = id
        @key = key
        @value = nil
        @places = decimals && Places.new.add(key)
        @timers.clear unless @timers.empty?
        take_effects unless @effects.empty?
      end

      # Moves on to the call of that index. A float gets its digits from that tuple, or else from the whole turn.
      def enter(index, time, tuple)
        @index = index
        @time = time
        @tuple = tuple
        @places.merge(tuple.take_decimals) if @places && tuple
      end

      # @return [Object] a value from the host, as the bolt left it
      def load(value)
        value = Stored.read(value)
        @places ? [value].tap { |box| @places.add(box) }.first : value
      end

      # @yieldreturn [String] what the value is, for an error
      def dump(value, &) = convert(@stored, value, &)

      # As {#dump}, for a key of a map.
      def dump_key(key, &) = convert(@keys, key, &)

      def emit(values, stream)
        values = Restorer.apply(values, @streams.fields(stream), @tuple&.places, @places) if @places
        tuple = @link.encode_emit(values, stream)
        keep(@link.with_codec { |codec| codec.encode_around(["emit", @index, stream], tuple) })
      end

      def record(effect) = keep(@link.with_codec { |codec| codec.encode_tuple(effect) })

      def set_timer(name, time, clock)
        record(["timer", name, time, clock])
        clock == "event" ? @timers[name] = time : @timers.delete(name)
      end

      def cancel_timer(name)
        record(["cancel", name])
        @timers.delete(name)
      end

      def clear
        record(["clear"])
        @timers.clear
        @value = nil
      end

      # Whether this turn has set an event timer that is earlier.
      def timer_before?(time) = !@timers.empty? && @timers.any? { |_name, due| due < time }

      # Reads from a list or a map.
      # @return [Array(Integer, Array, Object)] its size, some entries and a cursor
      def fetch(name, request, argument)
        frame = @fetching.synchronize { @link.fetch(encode([@id], name, request, argument)) }
        @places ||= Places.new if frame["decimals"]
        answer = frame["answer"]
        answer[1].each { |entry| entry[1] = Stored.read(entry[1]) }
        @places.add(answer[1]) if frame["decimals"]
        answer
      end

      # Reports the turn's result.
      # @param value [Object] what {#dump} has made
      # @param done [Integer] the number of calls made
      def finish(value, done, all_done)
        return @link.result(encode([@id, value, done])) unless all_done && @effects.empty?

        @link.result(@link.with_codec { |codec| codec.encode_tuple([@id, value]) })
      end

      private

      def convert(forms, value)
        value = Restorer.apply([value], nil, @tuple&.places, @places).first if @places
        forms.convert(value)
      rescue EmitError => e
        raise StateError, "cannot store #{yield}: #{e.message}", cause: nil
      end

      def keep(effect)
        @link.check_size(@bytes + effect.bytesize, "a turn's output")
        @bytes += effect.bytesize + 1
        @effects << effect
      end

      def take_effects
        @bytes = 0
        @effects.slice!(0..)
      end

      def encode(before, *after)
        @link.with_codec { |codec| codec.encode_around(before, codec.encode_list(take_effects), after) }
      end
    end
  end
end

# frozen_string_literal: true

require_relative "harness"
require_relative "turn_recorder"

module Polybolt
  module Testing
    # What the harnesses of keyed bolts and window bolts share. Each call gets its state through the codec.
    # One that raises is among {#failures}, leaves nothing behind, and is not retried. `Fatal` reaches the test.
    #
    # A subclass has `take(key, call)` for a tuple, and `catch_up` for what has become due.
    class TurnHarness < Harness
      # @return [Integer, Float] in epoch milliseconds; infinite before the first, and at the end
      attr_reader :watermark

      # @param key [Symbol, Array<Symbol>, Hash] the fields of the grouping, or those by source; `[]` for `global`
      def initialize(bolt, key:, kind:, **options)
        @key = key.is_a?(Hash) ? key.transform_keys(&:to_s) : Hash.new(key)
        @time = 0
        @watermark = -Float::INFINITY
        @late = []
        super(bolt, offer: { "inputs" => {}, "exactly_once" => true, kind => { "inputs" => [] } }, **options)
        @inputs = @setup.offer[kind]["inputs"]
      end

      # Gives this event time to the tuples that are fed from now on. It is 0 at first.
      # @param time [Integer, Time] an Integer is epoch milliseconds
      def at(time)
        @time = milliseconds(time)
        self
      end

      # Sends one tuple for each record, a Hash of values by field name.
      def feed(*records) = feed_from("input", *records)

      # As {#feed}, from a named component. One source and stream always has the same fields.
      def feed_from(source, *records, stream: Streams::DEFAULT, origin: nil)
        check_open
        input = [source.to_s, stream.to_s]
        @inputs << input unless @inputs.include?(input)
        records.each do |record|
          values = @recorder.carry_input(values_of(record, *input))
          take(key_of(values, *input), [@inputs.index(input), @time, values, *@recorder.carry_input([origin].compact)])
        end
        catch_up
        self
      end

      # Moves the watermark on to that time, and handles what is then due.
      def advance_watermark(time)
        check_open
        time = milliseconds(time)
        raise ArgumentError, "the watermark cannot fall from #{@watermark} to #{time}" if time < @watermark

        @last_watermark = @watermark = time
        catch_up
        self
      end

      # Ends the input for good, as the end of a file does: windows close, and event timers fire.
      def end_input
        @watermark = Float::INFINITY
        catch_up
        self
      end

      # @return [Array<Array>] the values of each tuple that came too late
      def late = @late.map { |call| @recorder.shown(call[2]) }

      private

      def new_recorder(codec) = TurnRecorder.new(codec, @setup.streams)

      def check_open = @watermark == Float::INFINITY && raise(ArgumentError, "the input has ended")

      def milliseconds(time) = Polybolt::Clock.milliseconds(time)

      def span(name, seconds)
        length = (seconds * 1000).round if seconds.is_a?(Numeric)
        length&.positive? ? length : raise(ArgumentError, "#{name}: takes a positive number of seconds")
      end

      def key_of(values, source, stream)
        fields = @setup.input_fields(source, stream)
        names = @key[source] or raise ArgumentError, "key: has no fields for the source #{source}"
        Array(names).map do |name|
          index = fields.index(name.to_s) or raise ArgumentError, "the key '#{name}' is not among the fields #{fields}"
          Rows.canonical(values[index])
        end
      end

      # @return [Rows, nil] as {TurnRecorder#turn}
      def take_turn(key, rows, calls, input, time)
        id = take_id
        turns = @recorder.carry([[key, rows.value, calls]])
        @recorder.turn(id, rows, input, time) do
          handle("op" => "turns", "id" => id, "turns" => turns, "decimals" => true)
        end
      end
    end
  end
end

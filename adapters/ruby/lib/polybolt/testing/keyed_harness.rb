# frozen_string_literal: true

require_relative "turn_harness"

module Polybolt
  module Testing
    # Runs a keyed bolt on the calling thread, and keeps its state as the host would.
    class KeyedHarness < TurnHarness
      # So many timers in a row with no later time among them would never end.
      MAX_FIRINGS_IN_PLACE = 1000

      # @param order [Symbol, nil] `:time` holds each tuple until the watermark has passed it
      # @param ttl [Numeric, nil] in seconds
      # @see TurnHarness#initialize
      def initialize(bolt, key:, order: nil, ttl: nil, **options)
        raise ArgumentError, "order: takes :time, not #{order.inspect}" unless order in nil | :time | "time"

        @by_time = !order.nil?
        @ttl = ttl && span(:ttl, ttl)
        @rows = {}
        @latest = {}
        @held = []
        super(bolt, key:, kind: "keyed", **options)
      end

      # Moves the fake clock on, and fires the `batch` timers that it passes.
      def advance(seconds)
        super
        catch_up
        self
      end

      # @return [Array<Array>] the keys that have any state
      def keys = @rows.keys

      # @param key [Array] the key's fields
      # @return [Object, nil]
      def value(*key) = @recorder.show_stored(rows_of(key).value)

      # @return [Hash{String => Integer}] the times of a key's timers on that clock, by name
      def timers(*key, clock: :event)
        rows_of(key).timers.select { |_name, timer| timer.clock == clock }.transform_values(&:time)
      end

      # @return [Array]
      def list(name, *key) = map(name, *key).values

      # @return [Hash]
      def map(name, *key) = rows_of(key).entries(name.to_s).to_h.transform_values { |it| @recorder.show_stored(it) }

      private

      def rows_of(key) = @rows[Rows.canonical(@recorder.carry_input(key))] || Rows.new

      def take(key, call)
        return process(key, call) unless @by_time

        call[1] < @watermark ? @late << call : @held << [key, call]
      end

      def process(key, call)
        @latest[key] = [*@latest[key], call[1]].max if make(key, call, call[2])
      end

      def make(key, call, input)
        rows = take_turn(key, @rows[key] || Rows.new, [call], input, call[1]) or return false
        rows.empty? ? @rows.delete(key) : @rows[key] = rows
        true
      end

      def catch_up
        due, @held = @held.partition { |_key, call| call[1] < @watermark }
        due.sort_by.with_index { |(_key, call), index| [call[1], call[0], index] }.each do |key, call|
          fire(:event, call[1])
          process(key, call)
        end
        nil while fire(:event, @watermark) | fire(:batch, milliseconds(@clock.now))
        expire if @ttl
      end

      # @return [Boolean] whether any timer was below the limit
      def fire(clock, limit)
        fired = Hash.new(0)
        while (time, name, key = next_timer(clock, limit))
          if (fired[[key, name, time]] += 1) > MAX_FIRINGS_IN_PLACE
            raise Error, "the timer '#{name}' of #{key} is set to #{time} again and again, so it would fire for ever"
          end

          on_timer(key, name, time)
        end
        !fired.empty?
      end

      def next_timer(clock, limit)
        due = @rows.flat_map do |key, rows|
          rows.timers.filter_map { |name, it| [it.time, name, key] if it.clock == clock && it.time < limit }
        end
        due.min_by { |timer| timer.first(2) }
      end

      def on_timer(key, name, time)
        others = @rows[key].timers.tap { |timers| timers.delete(name) }
        make(key, [name, time], [name])
        rows = @rows[key] or return
        rows.timers.delete_if { |set, timer| !timer.equal?(others[set]) && past_the_end?(timer) }
        @rows.delete(key) if rows.empty?
      end

      # A timer that sets itself again would otherwise keep the final firing going.
      def past_the_end?(timer)
        @watermark == Float::INFINITY && timer.clock == :event && !(@last_watermark && timer.time < @last_watermark)
      end

      def expire
        return unless @last_watermark

        @rows.delete_if { |key, rows| rows.timers.empty? && @latest[key] + @ttl < @last_watermark }
      end
    end
  end
end

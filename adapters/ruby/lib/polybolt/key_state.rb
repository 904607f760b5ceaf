# frozen_string_literal: true

require_relative "clock"
require_relative "errors"
require_relative "state_list"
require_relative "state_map"
require_relative "text"

module Polybolt
  # One key's state, for the length of one call of a {KeyedBolt}'s hook.
  class KeyState
    CLOCKS = { event: "event", batch: "batch", "event" => "event", "batch" => "batch" }.freeze

    # @api private
    def initialize(turn)
      @turn = turn
    end

    # @return [Array] the fields of the grouping; empty under `global`
    def key = turn.key

    # @return [Integer] the time of the tuple or the timer being handled, in epoch milliseconds
    def time = turn.time

    # @return [Object, nil] nil at first. Changes in place are kept too
    def value = turn.value

    # Nil removes the value.
    def value=(value)
      turn.value = value
    end

    # Has `on_timer` called once the clock has passed that time. It replaces the timer of that name.
    #
    # @param time [Integer, Time] an Integer is epoch milliseconds
    # @param clock [Symbol] `:event` for the watermark, or `:batch` for wall time
    def set_timer(name, time, clock: :event)
      kind = CLOCKS.fetch(clock) { raise ArgumentError, "clock: takes :event or :batch, not #{clock.inspect}" }
      turn.set_timer(name_of("timer", name), Clock.milliseconds(time), kind)
      nil
    end

    # Removes a timer, if there is one of that name.
    def cancel_timer(name)
      turn.cancel_timer(name_of("timer", name))
      nil
    end

    # Removes the value, the timers, the lists and the maps.
    def clear
      turn.clear
      nil
    end

    # @return [StateList]
    def list(name) = turn && StateList.new(self, name_of("list", name))

    # @return [StateMap]
    def map(name) = turn && StateMap.new(self, name_of("map", name))

    def inspect = "#<#{self.class} #{@turn ? @turn.key.inspect : "of a call that is over"}>"

    # @api private
    def turn
      @turn or raise StateError, "this state's call is over: use the one that is passed to each call, and keep none"
    end

    # @api private
    def expire
      @turn = nil
    end

    private

    def name_of(kind, name)
      raise ArgumentError, "a #{kind}'s name is a String or a Symbol, not #{name.class}" unless name in String | Symbol

      text = -name.to_s
      text = text.dup.force_encoding(Encoding::UTF_8) if Text::UNLABELLED.include?(text.encoding)
      text.valid_encoding? ? text : raise(ArgumentError, "a #{kind}'s name is not valid UTF-8")
    end
  end
end

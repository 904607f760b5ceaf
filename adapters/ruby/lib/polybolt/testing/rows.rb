# frozen_string_literal: true

module Polybolt
  module Testing
    # A timer that is set. `clock` is `:event` or `:batch`.
    Timer = Struct.new(:time, :clock)

    # What the host keeps for one key, with values as they are on the wire.
    class Rows
      PAGE_ENTRIES = 1000

      # @return [Object] the one form of all the values that are equal as keys
      def self.canonical(value)
        case value
        when Array then value.map { |item| canonical(item) }
        when Hash then value.transform_values { |item| canonical(item) }.sort_by(&:first).to_h
        when Digits then whole(Digits.exact(value)) { canonical(value.float) }
        when Float then whole(value) { value }
        else value
        end
      end

      def self.whole(number) = Values::INTEGERS.cover?(number) && number == number.to_i ? number.to_i : yield
      private_class_method :whole

      attr_accessor :value

      # @return [Hash{String => Timer}]
      attr_reader :timers

      # @return [Hash{String => Hash}] the lists and maps by name. A list's keys are its indexes
      attr_reader :collections

      def initialize(value = nil)
        @value = value
        @timers = {}
        @collections = {}
      end

      def initialize_copy(_other)
        @timers = @timers.dup
        @collections = @collections.transform_values(&:dup)
      end

      def empty? = @value.nil? && @timers.empty? && @collections.each_value.all?(&:empty?)

      def apply(effect)
        case effect
        in ["timer", name, time, clock] then @timers[name] = Timer.new(time, clock.to_sym).freeze
        in ["cancel", name] then @timers.delete(name)
        in ["append", name, value] then collection(name).then { |list| list[list.size] = value }
        in ["put", name, key, value] then collection(name)[Rows.canonical(key)] = value
        in ["remove", name, key] then collection(name).delete(Rows.canonical(key))
        in ["drop", name] then @collections.delete(name)
        in ["clear"] then [@timers, @collections].each(&:clear)
        end
      end

      # @return [Array] the answer to a `fetch`
      def answer(name, request, argument)
        entries = collection(name)
        case request
        when "size" then [entries.size, [], nil]
        when "get" then [entries.size, entries.slice(Rows.canonical(argument)).to_a, nil]
        else [entries.size, *page(entries, argument)]
        end
      end

      # @return [Array<Array>] a list's or a map's keys and values, in the order in which they are read
      def entries(name) = collection(name).sort_by { |key, _value| rank(key) }

      private

      def collection(name) = @collections[name] ||= {}

      def page(entries, cursor)
        rest = entries.map { |entry| [rank(entry.first), entry] }
        rest.select! { |rank, _entry| (rank <=> cursor).positive? } if cursor
        first = rest.min_by(PAGE_ENTRIES, &:first)
        [first.map(&:last), (first.last.first if rest.size > PAGE_ENTRIES)]
      end

      def rank(key) = key.is_a?(Integer) && !key.negative? ? [0, key] : [1, key.inspect]
    end
  end
end

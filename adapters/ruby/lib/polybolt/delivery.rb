# frozen_string_literal: true

require_relative "origin"
require_relative "tuple"

module Polybolt
  # What the tuples of one frame share: their sender, their fields, and which of them are answered.
  class Delivery
    # A stream's field names, and a Hash from each name (or position) to its position.
    Layout = Struct.new(:fields, :positions) do
      def self.of(names)
        positions = Hash.new do |_, field|
          next field if field.is_a?(Integer)

          raise KeyError.new("the tuple has no field #{field.inspect}; its fields are #{names}", key: field)
        end
        names.each_with_index { |name, index| positions[name] = positions[name.to_sym] = positions[index] = index }
        new(names.map(&:to_sym).freeze, positions.freeze)
      end
    end

    attr_reader :source, :stream, :task, :fields, :positions, :tuple_class

    # @return [DecimalTuple, nil] the one that was made last
    attr_accessor :latest

    def initialize(frame, layout)
      @source = frame["source"]
      @stream = frame["stream"]
      @task = frame["task"]
      @fields = layout.fields
      @positions = layout.positions
      @origins = frame["origins"]
      @first = @swept = frame["id"]
      @end = @swept + frame["tuples"].size
      @answered = {}
      @tuple_class = frame["decimals"] ? DecimalTuple : Tuple
    end

    # @return [Origin, nil]
    def origin(id) = @origins&.[](id - @first)&.then { |entries| Origin.new(entries) }

    # Notes that a tuple is acked or failed.
    # @return [Boolean] whether this is its first answer
    def answer(id)
      return false if id < @swept || @answered.key?(id)

      @answered[id] = true
    end

    # Answers every tuple below `limit` that has no answer yet.
    # @return [Array<Array(Integer, Integer)>] those tuples, as ranges of first id and count
    def sweep(limit)
      first = @swept
      limit = [limit, @end].min
      return [] if limit <= first

      @swept = limit
      gaps = @answered.keys.select { |id| id >= first && id < limit }.sort << limit
      gaps.filter_map do |gap|
        range = [first, gap - first] if gap > first
        first = gap + 1
        range
      end
    end
  end
end

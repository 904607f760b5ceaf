# frozen_string_literal: true

require_relative "origin"
require_relative "places"

module Polybolt
  # One input of a bolt.
  class Tuple
    # @return [Array] the values, in the order of {#fields}
    attr_reader :values

    # @return [Integer] its place in this process's input, from 0
    attr_reader :id

    # @api private
    attr_reader :delivery

    # Three instance variables fit in the object itself; a fourth would cost a malloc for every tuple.
    def initialize(values, id, delivery)
      @values = values
      @id = id
      @delivery = delivery
    end

    # @param field [Symbol, String, Integer] a name or a position
    # @raise [KeyError] if the stream has no such field
    def [](field) = @values[@delivery.positions[field]]

    # Reads a number with the digits that it was sent with: `exact(:price)`, or `exact(:order, "items", 0, "price")`.
    # Any other Float gives its shortest digits. Avro's and Protobuf's decimals are text, and are read too.
    # @return [BigDecimal, nil] nil where `dig` would give nil
    def exact(field, *path)
      *outer, key = @delivery.positions[field], *path
      container = outer.empty? ? @values : @values.dig(*outer)
      Digits.exact(container && as_sent(container, key, container.dig(key))) # rubocop:disable Style/SingleArgumentDig
    end

    # @api private
    def places = Places.of(@values, fields)

    # @return [Array<Symbol>] the names of the values
    def fields = @delivery.fields

    # @return [String] the component that sent it
    def source = @delivery.source

    # @return [String] the stream that it came on
    def stream = @delivery.stream

    # @return [Integer] the task that sent it
    def task = @delivery.task

    # @return [Origin, nil] the record that it came from, if a spout upstream has `carry`
    def origin = @delivery.origin(@id)

    # @return [Hash{Symbol => Object}] the values by name
    def to_h = fields.zip(@values).to_h

    def deconstruct = @values
    def deconstruct_keys(_keys) = to_h
    def inspect = "#<#{Tuple} #{id} from #{source}/#{stream} #{@values.inspect}>"

    private

    def as_sent(_container, _key, value) = value
  end

  # A tuple that may hold decimals. It takes their {Digits} out of its values, and keeps them.
  # @api private
  class DecimalTuple < Tuple
    attr_reader :places

    def initialize(values, id, delivery)
      super
      @places = Places.of(values, fields)
      delivery.latest = self
    end

    private

    def as_sent(container, key, value) = (@places.at(container, key, value) if value.is_a?(Float)) || value
  end

  # An input of a keyed bolt or a window bolt. It has no {#id} and no {#task}.
  class TimedTuple < DecimalTuple
    # @api private
    def initialize(call, delivery) # rubocop:disable Lint/MissingSuper -- it too has three instance variables
      @values = call[2]
      @call = call
      @delivery = delivery
    end

    # @return [Integer] its event time, in epoch milliseconds
    def time = @call[1]

    def origin = @call[3] && Origin.new(@call[3])
    def inspect = "#<#{Tuple} at #{time} from #{source}/#{stream} #{@values.inspect}>"

    # Needed only if its frame has decimals.
    # @api private
    def take_decimals = @places = Places.of(@values, fields)

    private

    def as_sent(container, key, value) = @places ? super : value
  end
end

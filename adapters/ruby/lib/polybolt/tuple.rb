# frozen_string_literal: true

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
    def inspect = "#<#{self.class} #{id} from #{source}/#{stream} #{@values.inspect}>"
  end
end

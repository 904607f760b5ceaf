# frozen_string_literal: true

require_relative "values"

module Polybolt
  # A component's declared outputs, and the checks of a tuple against them.
  class Streams
    DEFAULT = "default"

    # @param fields [Hash{String => Array<String>}, nil] by stream; nil allows any stream and length
    # @param decimals [Boolean] whether the host carries them
    def initialize(fields, decimals: false)
      @fields = fields
      @values = Values.new(decimals:)
    end

    # @return [Array<String>, nil] the stream's fields, if it is declared
    def fields(stream) = @fields&.[](stream)

    # @return [Integer, nil] how many values the stream's tuples have, if it is declared
    def width(stream) = fields(stream)&.size

    # The cheap checks: a list of the right length, on a declared stream.
    def check_shape(stream, values)
      raise EmitError, "emit takes an Array of values, not #{values.class}: emit [value]" unless values.is_a?(Array)
      return unless @fields

      names = @fields[stream] or raise EmitError, "the stream '#{stream}' is not among the outputs #{@fields.keys}"
      return if names.size == values.size

      raise EmitError, "the stream '#{stream}' has the fields #{names}, but emit was given #{values.size} values"
    end

    # Every check. The error names the field.
    def check(stream, values)
      check_shape(stream, values)
      values.each_with_index do |value, index|
        @values.convert(value)
      rescue EmitError => e
        field = @fields ? "the field '#{@fields[stream][index]}'" : "value #{index}"
        raise EmitError, "cannot emit #{field} on the stream '#{stream}': #{e.message}", cause: e.cause
      end
    end
  end
end

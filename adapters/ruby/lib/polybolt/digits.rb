# frozen_string_literal: true

module Polybolt
  # A decimal between the wire and the bolt, which only ever sees its {#float}.
  class Digits
    EXT_TYPE = 1
    MAX_CHARACTERS = 4096
    MAX_PLAIN_EXPONENT = 100

    attr_reader :text

    class << self
      # @return [Digits, Integer] the number that the host wrote
      def read(text) = text.match?(/[.eE]/) ? new(text) : text.to_i

      # The JSON parser calls this with each number that is no integer.
      def try_convert(text) = text.to_f.then { |float| float.to_s == text ? float : new(text) }

      # Since Ruby 3.4 bigdecimal is a gem that an application may lack, so only {.exact} loads it.
      def big_decimal?(value) = defined?(::BigDecimal) && value.is_a?(::BigDecimal)

      # @param number [Integer, BigDecimal] a finite one
      def of(number)
        plain = !number.is_a?(Integer) && number.exponent.abs <= MAX_PLAIN_EXPONENT
        text = plain ? number.to_s("F") : number.to_s
        raise EmitError, "the number has more than #{MAX_CHARACTERS} characters" if text.size > MAX_CHARACTERS

        new(text)
      end

      # @return [BigDecimal, nil]
      def exact(value)
        require "bigdecimal" unless defined?(::BigDecimal)
        case value
        when nil then nil
        when Digits then BigDecimal(value.text)
        when Numeric, String then BigDecimal(value.to_s)
        else raise TypeError, "exact reads a number or its text, not #{value.class}"
        end
      end
    end

    def initialize(text)
      @text = text
    end

    def float = @float ||= @text.to_f
    def to_json(*) = @text
    def ==(other) = other.is_a?(Digits) && @text == other.text
  end
end

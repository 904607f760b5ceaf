# frozen_string_literal: true

require_relative "digits"

module Polybolt
  # Holds Ruby objects to the value model. A subclass says how a codec writes bytes, floats and maps.
  class Values
    MAX_DEPTH = 64
    INTEGERS = (-(2**63)..(2**64) - 1)

    # @param decimals [Boolean] whether the host carries them
    def initialize(decimals: false)
      @decimals = decimals
    end

    # @return [Object] the value as the codec should be given it
    # @raise [EmitError] if it is not a value
    def convert(value, depth = 0)
      case value
      when String then value.encoding == Encoding::BINARY ? bytes(value) : text(value)
      when Integer then integer(value)
      when nil, true, false, Digits then value
      when Float then float(value)
      when Symbol then convert(value.name)
      when Array, Hash then nest(value, depth + 1)
      else big_decimal(value)
      end
    end

    private

    def bytes(string) = string
    def float(number) = number
    def map(entries) = entries

    def integer(number)
      return number if number.bit_length < 64 || INTEGERS.cover?(number)

      decimal(number, "an Integer of #{number.bit_length} bits is outside -2^63 to 2^64-1")
    end

    def big_decimal(value)
      unless Digits.big_decimal?(value)
        raise EmitError, "#{value.class} is not a value; use nil, true, false, Integer, Float, BigDecimal, String, " \
                         "Array or Hash"
      end

      value.finite? ? decimal(value, "it is a BigDecimal") : float(value.to_f)
    end

    def decimal(number, what)
      @decimals ? Digits.of(number) : raise(EmitError, "#{what}, and this host carries no decimals")
    end

    def text(string)
      string = utf8(string) unless string.encoding == Encoding::UTF_8
      return string if string.valid_encoding?

      raise EmitError, "the text is not valid UTF-8; mend it with String#scrub, or send bytes with String#b"
    end

    # Under LANG=C, Ruby labels all that it reads US-ASCII.
    def utf8(string)
      return string.dup.force_encoding(Encoding::UTF_8) if string.encoding == Encoding::US_ASCII

      string.encode(Encoding::UTF_8)
    rescue EncodingError
      raise EmitError, "the #{string.encoding} text has no form in UTF-8"
    end

    def nest(value, depth)
      raise EmitError, "lists and maps nest more than #{MAX_DEPTH} deep" if depth > MAX_DEPTH
      return value.map { |item| convert(item, depth) } if value.is_a?(Array)

      entries = value.to_h { |name, item| [key(name), convert(item, depth)] }
      raise EmitError, "a Hash has two keys with the same text" if entries.size < value.size

      map(entries)
    end

    def key(name)
      name = name.name if name.is_a?(Symbol)
      raise EmitError, "a Hash key must be text, not #{name.class}" unless name.is_a?(String)
      raise EmitError, "a Hash key must be text, not a binary String" if name.encoding == Encoding::BINARY

      text(name)
    end
  end
end

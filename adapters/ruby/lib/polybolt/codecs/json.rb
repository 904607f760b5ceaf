# frozen_string_literal: true

require "json"
require_relative "../values"

module Polybolt
  module Codecs
    # JSON, with the `$bytes`, `$float` and `$map` forms for what it cannot say.
    class Json
      FORMS = %w[$bytes $float $map].freeze
      FLOATS = { "NaN" => Float::NAN, "Infinity" => Float::INFINITY, "-Infinity" => -Float::INFINITY }.freeze
      MESSAGE_END = "\nend\n"

      # Wrapped maps double a value's depth, and the frame adds a few levels.
      PARSING = { allow_nan: true, max_nesting: (2 * Values::MAX_DEPTH) + 8 }.freeze
      PARSING_DIGITS = PARSING.merge(decimal_class: Digits).freeze

      # Puts values into their JSON forms.
      class Forms < Values
        private

        def bytes(string) = { "$bytes" => [string].pack("m0") }
        def float(number) = number.finite? ? number : { "$float" => number.to_s }
        def map(entries) = entries.size == 1 && FORMS.include?(entries.keys.first) ? { "$map" => entries } : entries
      end

      def initialize
        @forms = Forms.new
        @generator = JSON::State.new(max_nesting: 0)
      end

      def name = "json"

      def agree_on_decimals
        @decimals = true
        @forms = Forms.new(decimals: true)
      end

      def encode_tuple(values) = @generator.generate(wrap(values))

      # @return [String] a classic message, whose `tuple` may hold any values
      def encode_message(message)
        message = message.merge("tuple" => wrap(message["tuple"])) if message.key?("tuple")
        @generator.generate(message) << MESSAGE_END
      end

      # @return [String] a report, with its runs of encoded tuples spliced in
      def encode_report(fields, runs)
        return @generator.generate(fields) if runs.empty?

        splice(fields, "emits", runs.map { |run| splice(run.fields, "tuples", run.parts) })
      end

      # @return [String] a list of items that are encoded already
      def encode_list(items) = "[#{items.join(",")}]"

      # @return [String] a list of values, with one encoded item among them
      def encode_around(before, item, after = [])
        encode_list([encode_tuple(before)[1...-1], item, *(encode_tuple(after)[1...-1] unless after.empty?)])
      end

      # @return [String] a map of the fields, and of entries whose values are encoded already
      def encode_map(fields, encoded)
        entries = encoded.map { |key, item| "\"#{key}\":#{item}" }
        "#{@generator.generate(fields).chop}#{"," unless fields.empty?}#{entries.join(",")}}"
      end

      # @return [Hash, Array] a frame or a message, with the values of its tuples restored.
      #   One that has `decimals` holds them as {Digits}
      def decode(text)
        message = parse(text.force_encoding(Encoding::UTF_8))
        return message unless message.is_a?(Hash) && (text.include?('"$') || text.include?('"\u0024'))

        %w[tuple tuples origins turns answer].each { |key| unwrap(message[key]) }
        message
      rescue JSON::ParserError
        # The parser's own message quotes the text, and a handshake may hold secrets.
        raise ProtocolError, "the host sent #{text.bytesize} bytes that are not JSON", cause: nil
      end

      # @return [Hash, Array, nil] the next classic message, or nil at the end of the input
      def read_message(input)
        text = input.gets(MESSAGE_END) or return
        text.delete_suffix!(MESSAGE_END) or raise ProtocolError, "the input ended in the middle of a message"
        @message_bytes = text.bytesize
        decode(text)
      end

      # @return [Integer] the size of the last message read
      attr_reader :message_bytes

      # Whether the codec has read ahead of its last message.
      def buffered? = false

      private

      def parse(text)
        message = JSON.parse(text, PARSING)
        @decimals && message.is_a?(Hash) && message["decimals"] ? JSON.parse(text, PARSING_DIGITS) : message
      end

      def wrap(values) = values.map { |value| @forms.convert(value) }

      def splice(fields, key, items) = encode_map(fields, key => encode_list(items))

      def unwrap(value)
        case value
        when Array then value.map! { |item| unwrap(item) }
        when Hash then value.size == 1 && FORMS.include?(value.keys.first) ? restore(*value.first) : unwrap_map(value)
        else value
        end
      end

      def unwrap_map(entries) = entries.transform_values! { |item| unwrap(item) }

      # On Storm a component in another language may send a map that only looks like a form.
      def restore(form, content)
        case [form, content]
        in ["$bytes", String] then content.unpack1("m0")
        in ["$float", "NaN" | "Infinity" | "-Infinity"] then FLOATS[content]
        in ["$map", Hash] then unwrap_map(content)
        else unwrap_map(form => content)
        end
      rescue ArgumentError
        { form => content }
      end
    end
  end
end

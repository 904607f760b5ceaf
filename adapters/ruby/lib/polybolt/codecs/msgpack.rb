# frozen_string_literal: true

require "msgpack"
require_relative "../values"

module Polybolt
  module Codecs
    # msgpack, through the gem. It has its own packer, so an application's extension types do not apply.
    class Msgpack
      NONE = [].freeze

      # Counts what an unpacker reads from the input.
      Meter = Struct.new(:input, :bytes) do
        def readpartial(...) = input.readpartial(...).tap { |chunk| self.bytes += chunk.bytesize }
      end

      def initialize
        @packer = MessagePack::Packer.new
        @unpacker = MessagePack::Unpacker.new
      end

      def name = "msgpack"

      def agree_on_decimals
        @decimals = true
        @packer = new_packer
        @unpacker.register_type(Digits::EXT_TYPE) do |text|
          @saw_decimal = true
          Digits.read(text)
        end
      end

      # @return [MessagePack::Packer] one that raises RangeError at a number that only {#encode_tuple} can write
      def new_packer(*output)
        packer = MessagePack::Packer.new(*output)
        return packer unless @decimals

        packer.register_type(Digits::EXT_TYPE, Digits, :text)
        # The application may load BigDecimal later.
        packer.register_type(Digits::EXT_TYPE, Numeric) do |number|
          Digits.big_decimal?(number) && number.finite? ? Digits.of(number).text : raise(RangeError)
        end
        packer
      end

      def encode_tuple(values)
        pack(values)
      rescue RangeError
        forms = Values.new(decimals: @decimals)
        pack(values.map { |value| forms.convert(value) })
      end

      # @return [String] a classic message, whose `tuple` may hold any values
      def encode_message(message)
        pack(message)
      rescue RangeError
        head(message.except("tuple"), "tuple", 0).chop << encode_tuple(message.fetch("tuple"))
      end

      # @return [String] a report, with its runs of encoded tuples spliced in
      def encode_report(fields, runs)
        return pack(fields) if runs.empty?

        parts = [head(fields, "emits", runs.size)]
        runs.each { |run| parts.push(head(run.fields, "tuples", run.size)).concat(run.parts) }
        parts.join
      end

      # @return [String] a list of items that are encoded already
      def encode_list(items) = @packer.write_array_header(items.size).full_pack << items.join

      # @param before [Array] values that {Values} has converted, like those `after`
      # @return [String] a list of values, with one encoded item among them
      def encode_around(before, item, after = NONE)
        @packer.write_array_header(before.size + 1 + after.size)
        before.each { |value| @packer.write(value) }
        @packer.buffer << item
        after.each { |value| @packer.write(value) }
        @packer.full_pack
      ensure
        @packer.clear
      end

      # @return [String] a map of the fields, and of entries whose values are encoded already
      def encode_map(fields, encoded)
        @packer.write_map_header(fields.size + encoded.size)
        fields.each { |name, value| @packer.write(name).write(value) }
        encoded.each { |name, item| @packer.write(name).buffer << item }
        @packer.full_pack
      end

      # @return [Hash] a frame. One that has `decimals` holds them as {Digits}
      def decode(bytes)
        @saw_decimal = false
        @unpacker.feed(bytes).full_unpack.tap { |frame| frame["decimals"] = true if @saw_decimal }
      rescue MessagePack::UnpackError, EOFError => e
        raise ProtocolError, "the host sent #{bytes.bytesize} bytes that are not msgpack: #{e.message}"
      end

      # @return [Hash, Array, nil] the next classic message, or nil at the end of the input
      def read_message(input)
        @stream ||= MessagePack::Unpacker.new(@meter = Meter.new(input, 0))
        return if !buffered? && input.eof?

        @meter.bytes = @stream.buffer.size
        @stream.read
      rescue EOFError
        raise ProtocolError, "the input ended in the middle of a message"
      rescue MessagePack::UnpackError => e
        raise ProtocolError, "the host sent a message that is not msgpack: #{e.message}"
      end

      # @return [Integer] the size of the last message read
      def message_bytes = @meter.bytes - @stream.buffer.size

      # Whether the codec has read ahead of its last message.
      def buffered? = !@stream.nil? && !@stream.buffer.empty?

      private

      def pack(value)
        @packer.write(value).full_pack
      ensure
        @packer.clear
      end

      # A map of the fields and one more key, up to the header of that key's array.
      def head(fields, key, count)
        @packer.write_map_header(fields.size + 1)
        fields.each { |name, value| @packer.write(name).write(value) }
        @packer.write(key).write_array_header(count).full_pack
      end
    end
  end
end

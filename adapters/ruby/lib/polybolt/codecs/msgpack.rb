# frozen_string_literal: true

require "msgpack"

module Polybolt
  module Codecs
    # msgpack, through the gem. It has its own packer, so an application's extension types do not apply.
    class Msgpack
      # Counts what an unpacker reads from the input.
      Meter = Struct.new(:input, :bytes) do
        def readpartial(...) = input.readpartial(...).tap { |chunk| self.bytes += chunk.bytesize }
      end

      def initialize
        @packer = MessagePack::Packer.new
        @unpacker = MessagePack::Unpacker.new
      end

      def name = "msgpack"

      def encode_tuple(values)
        @packer.write(values).full_pack
      ensure
        @packer.clear
      end
      alias encode_message encode_tuple

      # @return [String] a report, with its runs of encoded tuples spliced in
      def encode_report(fields, runs)
        return encode_message(fields) if runs.empty?

        parts = [head(fields, "emits", runs.size)]
        runs.each { |run| parts.push(head(run.fields, "tuples", run.size)).concat(run.parts) }
        parts.join
      end

      def decode(bytes)
        @unpacker.feed(bytes).full_unpack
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

      # A map of the fields and one more key, up to the header of that key's array.
      def head(fields, key, count)
        @packer.write_map_header(fields.size + 1)
        fields.each { |name, value| @packer.write(name).write(value) }
        @packer.write(key).write_array_header(count).full_pack
      end
    end
  end
end

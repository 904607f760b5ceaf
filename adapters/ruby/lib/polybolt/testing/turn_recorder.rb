# frozen_string_literal: true

require_relative "recorder"
require_relative "rows"

module Polybolt
  module Testing
    # A recorder that also plays the host's part in a turn.
    class TurnRecorder < Recorder
      def with_codec = yield(@codec)
      def check_size(_bytes, _what); end

      def encode_emit(values, stream)
        @streams.check(stream, values)
        @codec.encode_tuple(values)
      end

      # Has the block take a turn, whose emits count only if it succeeds.
      #
      # @param input [Array] what its emits and its failure are shown with
      # @param time [Integer] the time of its emits
      # @return [Rows, nil] a copy of the rows with the turn's changes, or nil if it failed
      def turn(id, rows, input, time)
        @inputs[id] = shown(input)
        @rows = rows.dup
        @made = []
        @finished = false
        yield
        return unless @finished

        @made.each { |stream, values| @emits << Emit.new(shown(values), stream, nil, [@inputs[id]]).at(time) }
        @rows
      end

      def result(bytes)
        _id, @rows.value, _done, effects = decode(bytes)
        apply(effects || [])
        @finished = true
      end

      def fetch(bytes)
        _id, effects, *request = decode(bytes)
        apply(effects)
        { "op" => "entries", "answer" => carry(@rows.answer(*request)), "decimals" => true }
      end

      # @return [Object] a copy of a stored value, as the bolt left it, but with each decimal as a BigDecimal
      def show_stored(value) = shown(Stored.read(carry([value]).first))

      public :carry, :shown

      private

      def decode(bytes) = @codec.decode(@codec.encode_map({ "decimals" => true }, "tuple" => bytes))["tuple"]

      def apply(effects) = effects.each { |effect| effect[0] == "emit" ? @made << effect.last(2) : @rows.apply(effect) }
    end
  end
end

# frozen_string_literal: true

module Polybolt
  # Makes logs and errors fit for the wire. Unlike tuples they are mended, never refused.
  module Text
    MAX_TRACE_LINES = 50
    MAX_CAUSES = 5
    UNLABELLED = [Encoding::BINARY, Encoding::US_ASCII].freeze
    LIBRARY = File.join(__dir__, "")

    class << self
      # @return [String] valid UTF-8 of about `limit` bytes at most
      def clean(text, limit)
        text = text.to_s
        text = text.dup.force_encoding(Encoding::UTF_8) if UNLABELLED.include?(text.encoding)
        text = text.encode(Encoding::UTF_8, invalid: :replace, undef: :replace).scrub
        text.bytesize > limit ? "#{text.byteslice(0, limit).scrub("")}…" : text
      end

      # @return [String] the class, message and trace of an exception and of its causes
      def trace(error)
        chain = Enumerator.produce(error, &:cause).take_while(&:itself)
        chain.first(MAX_CAUSES).map { |link| describe(link) }.join("\ncaused by ")
      end

      private

      def describe(error)
        places = (error.backtrace || []).reject { |place| place.start_with?(LIBRARY) }.first(MAX_TRACE_LINES)
        ["#{error.class}: #{clean(error.message, 8192)}", *places.map { |place| clean(place, 1024) }].join("\n  at ")
      end
    end
  end
end

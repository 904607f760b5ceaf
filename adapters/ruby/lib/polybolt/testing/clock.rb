# frozen_string_literal: true

module Polybolt
  module Testing
    # A clock that moves only when it is told to. It counts in Rationals, so ten times 0.1 s is exactly 1 s.
    class Clock
      # @return [Rational] the seconds since the start
      attr_accessor :seconds

      def initialize(start)
        @start = start
        @seconds = 0r
      end

      def now = @start + @seconds
    end
  end
end

# frozen_string_literal: true

require_relative "shares"

module Polybolt
  module Runners
    # Calls an aggregator's hooks. An error is kept for the share's `complete`.
    class Aggregator < Shares
      def kind = "aggregator"

      def start
        require_offer("exactly_once", "at the top of the topology")
        super
      end

      def finish
        @component.polybolt_in_share = false
        super
      end

      private

      def begin_share(batch)
        @component.polybolt_in_share = false
        @accumulator = @error = nil
        @accumulator = changeable(@component.init(batch))
        @component.polybolt_in_share = true
      rescue *FAILURES => e
        keep(e)
      end

      def changeable(accumulator)
        return accumulator unless accumulator.is_a?(Numeric)

        raise Fatal, "#{@component.class}#init returned #{accumulator.class}, which aggregate cannot change " \
                     "in place: keep it in an Array, a Hash or an object"
      end

      def gather(tuple)
        @component.aggregate(@accumulator, tuple) unless @error
      rescue *FAILURES => e
        keep(e)
      end

      def keep(error)
        raise error if error.is_a?(Fatal)

        @error = error
      end

      def complete
        raise @error if @error

        @component.complete(@accumulator)
      ensure
        @component.polybolt_in_share = false
        @accumulator = nil
      end
    end
  end
end

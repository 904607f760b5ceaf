# frozen_string_literal: true

require_relative "shares"

module Polybolt
  module Runners
    # Calls an aggregator's hooks. An error is kept for the share's `complete`.
    class Aggregator < Shares
      MAX_COPIED_BYTES = 16 * 1024 * 1024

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
        @accumulator = @error = @places = nil
        @copies = []
        @copied_bytes = 0
        @accumulator = changeable(@component.init(batch))
        @component.polybolt_in_share = true
      rescue *FAILURES => e
        keep(e)
      end

      # A float that came earlier in the share must not get a later decimal's digits. So until the first decimal
      # comes, the frames are kept as bytes, which costs nothing for each tuple.
      def handle_tuples(frame, delivery)
        if @batch && !delivery.equal?(@completion)
          @saw_decimals ? @places ||= places_in_copies : copy_frame(delivery.fields)
        end
        super
      end

      def copy_frame(fields)
        @copies << [@link.copy_of_frame, fields] if (@copied_bytes += @link.frame_bytes) <= MAX_COPIED_BYTES
      end

      def places_in_copies
        @copies.slice!(0..).each_with_object(Places.new) do |(copy, fields), places|
          copy.call["tuples"].each { |values| places.add(values, fields) }
        end
      end

      def changeable(accumulator)
        return accumulator unless accumulator.is_a?(Numeric)

        raise Fatal, "#{@component.class}#init returned #{accumulator.class}, which aggregate cannot change " \
                     "in place: keep it in an Array, a Hash or an object"
      end

      def gather(tuple)
        @places&.merge(tuple.places)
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

# frozen_string_literal: true

require_relative "bolt"

module Polybolt
  module Runners
    # One tuple at a time, on the main thread. The loop only moves the hand along:
    # acks are worked out from its position, as ranges, when a report is written.
    class Serial < Bolt
      attr_reader :emitter

      def initialize(...)
        super
        @hand = new_hand
        @lane = new_lane
        @emitter = @lane || self
        @read = @handled = 0
        @timing = [0.0, nil]
      end

      def progress
        current = @hand.anchor
        handled = current || @handled
        busy, since = @timing
        Progress.new(current ? current + 1 : @read, handled, since ? busy + Clock.seconds - since : busy,
                     @auto_ack && @delivery ? @delivery.sweep(handled) : [])
      end

      private

      def new_lane = @link.lane(@hand, self)

      def handle_tuples(frame, delivery)
        first, rows = frame.values_at("id", "tuples")
        limit = first + rows.size
        @delivery = delivery
        watch_lane(frame) if @saw_decimals
        timed { @hand.hold { process_all(rows, first, delivery) } }
        @handled = @read = limit
        @hand.anchor = nil
      end

      def watch_lane(frame)
        return @lane&.rewrite unless frame["decimals"]

        @lane&.rewrite { |values| with_digits(values, Streams::DEFAULT, nil, nil) }
      end

      def places_in(_hand) = @delivery.latest&.places

      def process_all(rows, id, delivery)
        bolt = @component
        hand = @hand
        kind = delivery.tuple_class
        while (values = rows.shift)
          begin
            bolt.process(tuple = kind.new(values, hand.anchor = id, delivery))
          rescue Fatal
            raise
          rescue *FAILURES => e
            fail_tuples([tuple], e)
          end
          id += 1
        end
      end

      def handle_tick(id)
        @read = id + 1
        timed { logging_errors("tick") { @component.tick } }
        @handled = @read
      end

      # The total and the start change together, since another thread may be reading them.
      def timed
        busy, = @timing
        since = Clock.seconds
        @timing = [busy, since]
        yield
        @timing = [busy + Clock.seconds - since, nil]
      end
    end
  end
end

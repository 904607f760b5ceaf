# frozen_string_literal: true

require_relative "../batch"
require_relative "serial"

module Polybolt
  module Runners
    # What the runners of aggregators and states share. A `complete` is answered like a tuple,
    # so it takes a tuple's way, in a frame of its own.
    #
    # A subclass has `begin_share(batch)`, `gather(tuple)` and `complete`, which raises the share's first error.
    class Shares < Serial
      # @return [Exception, nil] what failed the latest share
      attr_reader :last_error

      def handle(frame)
        case frame["op"]
        when "begin" then begin_share(@batch = Batch.from_frame(frame["batch"]) { @checked = true })
        when "complete" then handle_complete("id" => frame["id"], "tuples" => [[]], "decimals" => @saw_decimals)
        when "forget" then forget
        else super
        end
      end

      # Another host may have committed meanwhile.
      def forget; end

      private

      # Any hook may emit a value from anywhere in the share, whose decimals a subclass keeps in `@places`.
      def mixes_tuples? = true
      def places_in(_hand) = @places

      def handle_complete(frame)
        handle_tuples(frame, @completion = Delivery.new(frame, layout(nil, nil)))
        @batch = @places = nil
      end

      def process_all(rows, id, delivery)
        raise Fatal, "the host sent a tuple or a `complete` with no `begin` before it" unless @batch
        return answer_complete(Tuple.new([], @hand.anchor = id, delivery)) if delivery.equal?(@completion)

        kind = delivery.tuple_class
        while (values = rows.shift)
          gather(kind.new(values, @hand.anchor = id, delivery))
          id += 1
        end
      end

      def answer_complete(tuple)
        @last_error = nil
        complete
      rescue Fatal
        raise
      rescue *FAILURES => e
        fail_tuples([tuple], @last_error = e)
      end

      def handle_tick(id)
        @handled = @read = id + 1
      end
    end
  end
end

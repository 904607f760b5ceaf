# frozen_string_literal: true

require_relative "base"

module Polybolt
  module Runners
    # Answers the host's commands to a spout. The spout's own ids stay here; the host sees their numbers.
    class Spout < Base
      MAX_NEXT_SECONDS = 0.01

      def initialize(...)
        super
        @ids = {}
        @tracked = @emitted = 0
        @ended = false
        @lock = Mutex.new
      end

      def handle(frame)
        case frame["op"]
        when "next" then poll(frame["count"])
        when "settle" then settle(frame["acks"] || [], frame["fails"] || [])
        when "activate" then logging_errors("activate") { @component.activate }
        when "deactivate" then logging_errors("deactivate") { @component.deactivate }
        else return
        end
        @link.sync(@ended && frame["op"] == "next")
      end

      def emit(values, id:, stream:, task:, need_task_ids:)
        method = need_task_ids ? :emit_for_task_ids : :emit
        @lock.synchronize do
          number = @tracked unless id.nil?
          task_ids = @link.public_send(method, values, stream_name(stream), check_task(task), nil, number)
          @ids[(@tracked += 1) - 1] = id if number
          @emitted += 1
          task_ids
        end
      end

      def end_input
        @ended = true
        nil
      end

      def ended? = @ended

      # @return [Hash{Integer => Object}] the ids that await an answer, by number
      def pending = @lock.synchronize { @ids.dup }

      private

      def poll(count)
        goal = @emitted + count
        deadline = setup.clock.seconds + MAX_NEXT_SECONDS
        until @ended
          before = @emitted
          logging_errors("next_tuple") { @component.next_tuple }
          break if @emitted == before || @emitted >= goal || setup.clock.seconds >= deadline
        end
      end

      def settle(acks, fails)
        each_id(acks) { |id| logging_errors("ack") { @component.ack(id) } }
        each_id(fails) do |id|
          @ended = false unless @component.method(:fail_tuple).owner == Polybolt::Spout
          logging_errors("fail_tuple") { @component.fail_tuple(id) }
        end
      end

      def each_id(ranges, &)
        @lock.synchronize do
          ranges.flat_map { |first, count| Array.new(count) { |offset| @ids.delete(first + offset) } }
        end.compact.each(&)
      end
    end
  end
end

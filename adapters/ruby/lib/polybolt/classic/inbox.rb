# frozen_string_literal: true

module Polybolt
  module Classic
    # Storm's input, in which lists of task ids for any thread are mixed with messages for the main loop.
    # Whichever thread is waiting does the reading, for the others too.
    class Inbox
      def initialize(input, codec)
        @input = input
        @codec = codec
        @messages = []
        @task_ids = []
        @lock = Mutex.new
        @arrived = ConditionVariable.new
        @reading = @ended = false
      end

      def ended? = @ended && @messages.empty?

      # @return [Array(Hash, Integer), nil] a message and its size; nil at the timeout or the end
      def message(timeout) = take(@messages, timeout && (Clock.seconds + timeout))

      def task_ids = take(@task_ids, nil) || raise(ProtocolError, "the input ended before an emit's task ids came")

      private

      def take(queue, deadline)
        @lock.synchronize do
          while queue.empty? && !@ended
            timeout = deadline && [deadline - Clock.seconds, 0].max
            @reading ? @arrived.wait(@lock, timeout) : read(timeout)
            break if timeout&.zero?
          end
          queue.shift
        end
      end

      def read(timeout)
        @reading = true
        return unless unlocked { @codec.buffered? || @input.wait_readable(timeout) }

        case (message = unlocked { @codec.read_message(@input) })
        when Hash then @messages << [message, @codec.message_bytes]
        when Array then @task_ids << message
        else @ended = true
        end
      ensure
        @reading = false
        @arrived.broadcast
      end

      def unlocked
        @lock.unlock
        yield
      ensure
        @lock.lock
      end
    end
  end
end

# frozen_string_literal: true

module Polybolt
  module Runners
    # What one handler thread is handling, which is what its emits are anchored to.
    # A new thread joins its parent's ThreadGroup, so the group also finds the threads that a handler starts.
    class Hand
      # @return [Integer, Array<Integer>, nil] the ids in hand
      attr_accessor :anchor

      attr_reader :group, :thread

      def initialize
        @anchor = nil
        @group = ThreadGroup.new
      end

      # @param tuples [Array<Tuple>, nil] those of the job that is starting; nil at its end
      def take(tuples)
        @tuples = tuples
        @places = nil
        @anchor = tuples && (tuples.size == 1 ? tuples.first.id : tuples.map(&:id))
      end

      # @return [Places, nil] those of the tuples from {#take}
      def places = @places ||= (Places.among(@tuples) if @tuples&.any?(DecimalTuple))

      # Makes it the calling thread's hand during the block.
      def hold
        @thread = Thread.current
        former = @thread.group
        @group.add(@thread)
        yield
      ensure
        former.add(@thread)
      end
    end
  end
end

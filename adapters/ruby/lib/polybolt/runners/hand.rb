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

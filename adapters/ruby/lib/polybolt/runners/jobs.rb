# frozen_string_literal: true

require_relative "bolt"
require_relative "pool"

module Polybolt
  module Runners
    # The base of the runners whose handlers return out of order. A job is one call of a handler.
    class Jobs < Bolt
      NO_KEYS = [].freeze

      def initialize(...)
        super
        @read = 0
        @busy = 0.0
        @unfinished = {}
        @lock = Mutex.new
        @hand = new_hand
        @pool = Pool.new(@link.concurrency, method(:taken)) { work } if @link.concurrency > 1
      end

      def finish
        @pool&.wait_until_idle
        super
      end

      # Jobs begin in the order of their first ids, so the Hash's first key is the lowest.
      def progress
        read = @read
        @lock.synchronize { Progress.new(read, [@unfinished.first&.first || read, read].min, @busy, []) }
      end

      private

      # Hook: the pool has taken a job from its backlog.
      def taken(_job); end

      def places_in(hand) = hand.places

      def begin_job(id) = @lock.synchronize { @unfinished[id] = true }

      def end_job(id, since)
        @lock.synchronize do
          @unfinished.delete(id)
          @busy += Clock.seconds - since
        end
      end

      # Returns once the jobs have run or, with a pool, all but `ahead` have been taken.
      def submit(jobs, ahead: 0)
        return @hand.hold { jobs.each { |job| run(job, @hand) } } unless @pool

        @pool.add(jobs)
        @link.nudge
        @pool.wait_for_backlog(ahead)
      end

      def work
        hand = @lock.synchronize { new_hand }
        hand.hold { @pool.work(@link.method(:nudge)) { |job| run(job, hand) } }
      end

      def run(job, hand)
        tuples = job.tuples
        since = Clock.seconds
        hand.take(tuples)
        failing(tuples) do
          call_handler(job)
          ack(tuples) if @auto_ack
        end
        hand.take(nil)
        end_job(tuples.first.id, since)
      end

      def failing(tuples)
        yield
      rescue Fatal
        raise
      rescue *FAILURES => e
        fail_tuples(tuples, e)
      end

      def handle_tick(id)
        @pool&.wait_until_idle
        since = Clock.seconds
        begin_job(id)
        @read = id + 1
        logging_errors("tick") { @component.tick }
        end_job(id, since)
      end
    end
  end
end

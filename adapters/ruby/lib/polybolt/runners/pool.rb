# frozen_string_literal: true

module Polybolt
  module Runners
    # Runs jobs on up to `size` threads, which start as they are needed.
    # Jobs that share a key run one at a time, in order.
    class Pool
      # `blockers` counts the keys for which an earlier job is still ahead.
      Job = Struct.new(:tuples, :order_keys, :group, :blockers)

      # How many jobs may wait for their keys, for each thread.
      WAITING_FACTOR = 4

      # @param on_take [#call] told of each job as it leaves the backlog, with the pool's lock held
      # @yield on each new thread, which is to call {#work}
      def initialize(size, on_take, &worker)
        @size = size
        @on_take = on_take
        @worker = worker
        @backlog = []
        @lines = {}
        @runnable = []
        @handoff = Queue.new
        @idle = @threads = @active = @waiting = 0
        @lock = Mutex.new
        @changed = ConditionVariable.new
        @owner = Thread.current
      end

      def add(jobs)
        @lock.synchronize do
          @backlog.concat(jobs)
          take_backlog
          hand_out
        end
      end

      # Waits until at most that many jobs are still to be taken.
      def wait_for_backlog(most) = wait_until { @backlog.size <= most }

      def wait_until_idle = wait_until { @backlog.empty? && @active.zero? }

      # Yields jobs for ever. A thread that finishes one keeps the next for itself, which saves a thread switch.
      def work(after_each)
        job = nil
        while job ||= @handoff.pop
          yield job
          job = @lock.synchronize { exchange(job) }
          after_each.call
        end
      end

      private

      # The threads test the condition, so that the owner is woken only once.
      def wait_until(&condition)
        @lock.synchronize do
          @awaited = condition
          @changed.wait(@lock) until condition.call
          @awaited = nil
        end
      end

      def take_backlog
        while @active < @size && @waiting < WAITING_FACTOR * @size && (job = @backlog.shift)
          @on_take.call(job)
          job.blockers = job.order_keys.count { |key| (@lines[key] ||= []).push(job).size > 1 }
          job.blockers.zero? ? start(job) : @waiting += 1
        end
      end

      def start(job)
        @active += 1
        @runnable << job
      end

      def hand_out
        until @runnable.empty? || (@idle.zero? && @threads == @size)
          @idle.zero? ? spawn : @idle -= 1
          @handoff << @runnable.shift
        end
      end

      def exchange(finished)
        release(finished)
        job = @runnable.shift
        job ? hand_out : @idle += 1
        job
      end

      def spawn
        @threads += 1
        Thread.new do
          @worker.call
        rescue Exception => e # rubocop:disable Lint/RescueException -- Fatal and `exit` must end the process
          @owner.raise(e)
        end
      end

      def release(job)
        @active -= 1
        job.order_keys.each { |key| advance(key) }
        take_backlog
        @changed.signal if @awaited&.call
      end

      def advance(key)
        line = @lines[key]
        line.shift
        return @lines.delete(key) if line.empty?
        return unless (line.first.blockers -= 1).zero?

        @waiting -= 1
        start(line.first)
      end
    end
  end
end

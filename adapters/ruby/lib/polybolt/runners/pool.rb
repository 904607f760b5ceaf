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
        @runnable = Queue.new
        @threads = @active = @waiting = 0
        @lock = Mutex.new
        @changed = ConditionVariable.new
        @owner = Thread.current
      end

      def add(jobs)
        @lock.synchronize do
          @backlog.concat(jobs)
          take_backlog
        end
      end

      def wait_until_taken = @lock.synchronize { @changed.wait(@lock) until @backlog.empty? }

      def wait_until_idle = @lock.synchronize { @changed.wait(@lock) until @backlog.empty? && @active.zero? }

      # Yields jobs for ever. A thread that finishes one takes the next itself, with no switch to the owner.
      def work(after_each)
        while (job = @runnable.pop)
          yield job
          @lock.synchronize { release(job) }
          after_each.call
        end
      end

      private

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
        spawn if @threads < @active && @threads < @size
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
        backlog = @backlog.size
        take_backlog
        @changed.signal if @backlog.empty? && (backlog.positive? || @active.zero?)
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

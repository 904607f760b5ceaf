# frozen_string_literal: true

require_relative "jobs"

module Polybolt
  module Runners
    # Up to `concurrency` tuples at once, each on a thread, with equal keys in order.
    class Concurrent < Jobs
      private

      def handle_tuples(frame, delivery)
        first, keys = frame.values_at("id", "keys")
        jobs = frame["tuples"].map.with_index do |values, index|
          Pool::Job.new([delivery.tuple_class.new(values, first + index, delivery)], keys ? [keys[index]] : NO_KEYS)
        end
        # Jobs in the backlog still count as unread, and spare the threads a wait for the next frame.
        submit(jobs, ahead: @link.concurrency)
      end

      def taken(job)
        id = job.tuples.first.id
        begin_job(id)
        @read = id + 1
      end

      def call_handler(job) = @component.process(job.tuples.first)
    end
  end
end

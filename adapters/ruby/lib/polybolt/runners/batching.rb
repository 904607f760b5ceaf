# frozen_string_literal: true

require_relative "jobs"

module Polybolt
  module Runners
    # Gathers tuples by the bolt's own key, and handles a group when it is full or old.
    class Batching < Jobs
      MAX_HELD_BYTES = 16 * 1024 * 1024

      # Batches are ordered by `keys` (the host's, as the keys of a Hash) and by `line`, the hash of the
      # bolt's key, which stays the same even if the bolt changes that object.
      Group = Struct.new(:tuples, :keys, :line, :due, :bytes)

      def initialize(...)
        super
        @groups = {}
        @held_bytes = 0
      end

      def start
        super
        @size = setup.batch_size || @component.batch_size
        @age = (setup.batch_age || @component.batch_age).rationalize
      end

      def handle(frame)
        frame["op"] == "flush" ? dispatch_all : super
        now = setup.clock.seconds
        dispatch(*@groups.shift) while !@groups.empty? && oldest.due <= now
      end

      def patience = ([oldest.due - setup.clock.seconds, 0].max unless @groups.empty?)

      def finish
        dispatch_all
        super
      end

      private

      def mixes_tuples? = true
      def oldest = @groups.first.last

      def handle_tuples(frame, delivery)
        first, rows, keys = frame.values_at("id", "tuples", "keys")
        bytes = @link.frame_bytes / [rows.size, 1].max
        rows.each_with_index do |values, index|
          add(delivery.tuple_class.new(values, first + index, delivery), keys&.[](index), bytes)
        end
      end

      def add(tuple, order_key, bytes)
        key, group = find_group(tuple)
        return unless group

        group.tuples << tuple
        group.keys[order_key] = true if order_key
        group.bytes += bytes
        @held_bytes += bytes
        dispatch(key, @groups.delete(key)) if group.tuples.size >= @size
        dispatch_all if @held_bytes >= MAX_HELD_BYTES
      end

      # The tuple counts as read only once it is in a job, or `handled` would pass it.
      def find_group(tuple)
        key = @component.group_key(tuple)
        group = @groups[key] ||= open_group(tuple, key)
        @read = tuple.id + 1
        [key, group]
      rescue Fatal
        raise
      rescue *FAILURES => e
        @read = tuple.id + 1
        fail_tuples([tuple], e)
      end

      def open_group(tuple, key)
        begin_job(tuple.id)
        Group.new([], {}, key.hash, setup.clock.seconds + @age, 0)
      end

      def dispatch_all
        dispatch(*@groups.shift) until @groups.empty?
      end

      def dispatch(key, group)
        @held_bytes -= group.bytes
        submit([Pool::Job.new(group.tuples, (group.keys.keys << group.line).uniq, key)])
      end

      # The bolt gets a copy, which it may sort or empty.
      def call_handler(job) = @component.process_batch(job.group, job.tuples.dup)
    end
  end
end

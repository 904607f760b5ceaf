# frozen_string_literal: true

require_relative "harness"

module Polybolt
  module Testing
    # Runs a bolt on the calling thread, one handler at a time. `Fatal` reaches the test.
    class BoltHarness < Harness
      # @param tick [Numeric, nil] the seconds between the ticks that {#advance} causes
      # @param batch [Hash] `size`, and `age` in seconds
      # @param exactly_once [Boolean] whether a handler's emits are all anchored, as in such a topology
      # @see Harness#initialize
      def initialize(bolt, tick: nil, batch: {}, exactly_once: false, **options)
        raise ArgumentError, "tick: takes a positive number of seconds" if tick && !tick.positive?

        @period = @next_tick = tick&.rationalize
        limits = { "size" => batch[:size], "age_ms" => batch[:age] && (batch[:age] * 1000).round }
        super(bolt, offer: { "inputs" => {}, "batch" => limits, "exactly_once" => exactly_once }, **options)
      end

      # Hands the bolt one tuple for each record, a Hash of values by field name.
      def feed(*records) = feed_from("input", *records)

      # As {#feed}, from a named component. One source and stream always has the same fields.
      # @param origin [Hash, nil] what a spout with `carry` would give each of them
      def feed_from(source, *records, stream: Streams::DEFAULT, task: 2, origin: nil)
        records.each do |record|
          id = take_id
          values = @recorder.deliver(id, values_of(record, source.to_s, stream.to_s))
          handle(frame_of(values, source, stream, task, origin).merge("id" => id))
        end
        self
      end

      def tick = handle("op" => "tick", "id" => take_id)

      # Has a batching bolt handle its partial batches.
      def flush = handle("op" => "flush")

      # Moves the fake clock on, through each tick and each batch's age on the way.
      def advance(seconds)
        target = @clock.seconds + seconds.rationalize
        while (due = next_due) && due <= target
          @clock.seconds = due
          handle(Link::SILENCE)
          tick.then { @next_tick += @period } if due == @next_tick
        end
        @clock.seconds = target
        self
      end

      # @return [Array<Array>] the values of each acked input
      def acked = @recorder.acked.dup

      # @return [Array<Array>] the values of each failed input, rejected ones too
      def failed = failures.map(&:values)

      private

      def next_due = [@next_tick, @runner.patience&.+(@clock.seconds)].compact.min

      def handle(frame)
        super
        @runner.progress.acks.each { |first, count| @recorder.ack(first...first + count) }
        self
      end
    end
  end
end

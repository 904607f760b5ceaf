# frozen_string_literal: true

require_relative "harness"

module Polybolt
  module Testing
    # What the harnesses of aggregators and states share. A hook's exception reaches the test.
    class ShareHarness < Harness
      # One batch that has run, and what it emitted.
      Run = Struct.new(:batch, :frames, :emits)

      def initialize(component, shard:, journal_id: "test", durable: true, **options)
        @next = { "txid" => 1, "attempt" => 1, "watermark" => 0, "journal_id" => journal_id, "shard" => shard,
                  "durable" => durable }
        @frames = []
        offer = { "inputs" => {}, "exactly_once" => true, "state" => shard && { "shards" => shard + 1 } }
        super(component, offer: offer.compact, **options)
      end

      # Adds one tuple for each record, a Hash of values by field name, to the next batch. No hook runs yet.
      def feed(*records) = feed_from("input", *records)

      # As {#feed}, from a named component. One source and stream always has the same fields.
      def feed_from(source, *records, stream: Streams::DEFAULT, task: 2, origin: nil)
        records.each do |record|
          values = @recorder.carry_input(values_of(record, source.to_s, stream.to_s))
          @frames << frame_of(values, source, stream, task, origin)
        end
        self
      end

      private

      # After an error the batch stays, and the next call replays it, as the host would.
      def run_next(watermark, final)
        batch = @next["attempt"] == 1 ? cut(watermark || @next["watermark"], final) : @next
        @next = next_attempt(batch)
        run = Run.new(batch, @frames, run_share(batch, @frames))
        @recorder.emits.concat(run.emits)
        @next = batch.merge("txid" => batch["txid"] + 1, "attempt" => 1)
        @next["last_written"] = batch["txid"] if batch["shard"] && @frames.any?
        @frames = []
        run
      end

      def cut(watermark, final)
        raise ArgumentError, "no batch follows the final one" if @next["final"]

        former = @next["watermark"]
        raise ArgumentError, "the watermark cannot fall from #{former} to #{watermark}" if watermark < former

        @next.merge("time" => (@clock.now.to_r * 1000).round, "watermark" => watermark, "final" => final)
      end

      def next_attempt(batch) = batch.merge("attempt" => batch["attempt"] + 1)

      # @return [Array<Emit>] the share's emits, which are left out of {#emits}
      def run_share(batch, frames)
        before = @recorder.emits.size
        handle("op" => "begin", "batch" => batch)
        Marshal.load(Marshal.dump(frames)).each { |frame| handle(frame.merge("id" => take_id)) }
        handle("op" => "complete", "id" => take_id)
        raise @runner.last_error if @runner.last_error

        @recorder.emits[before..].each { |emit| emit.anchors = [] }
      ensure
        @recorder.emits.slice!(before..)
      end
    end
  end
end

# frozen_string_literal: true

require "json"
require_relative "clock"
require_relative "recorder"

module Polybolt
  module Testing
    # What the harnesses share. Making one runs the component's `prepare`.
    class Harness
      # @param conf [Hash] the component's `conf`; its keys become Strings
      # @param outputs [Array, Hash, nil] field names, or those by stream, to check emits against
      # @param codec [Symbol, nil] `:json` or `:msgpack`; by default the one that a host would get
      # @param now [Time] where the fake clock starts
      def initialize(component, conf: {}, outputs: nil, codec: nil, now: Time.utc(2000), offer: {})
        outputs = { Streams::DEFAULT => outputs } if outputs.is_a?(Array)
        context = { "componentid" => "test", "taskid" => 1, "stream->outputfields" => outputs, "polybolt" => offer }
        @next_id = 0
        @clock = Clock.new(now)
        @setup = Setup.new(*JSON.parse(JSON.generate([conf, context])), clock: @clock)
        @setup.agree_on_decimals(codec = find_codec(codec))
        @recorder = new_recorder(codec)
        @runner = component.polybolt_runner_class(1).new(component, @setup, @recorder)
        @runner.start
      end

      # @return [Array<Array>] the values of each tuple emitted on the stream
      def emitted(stream = Streams::DEFAULT) = emits.select { |emit| emit.stream == stream.to_s }.map(&:values)

      # @return [Array<Emit>] every emit, in order
      def emits = @recorder.emits.dup

      # @return [Array<Failure>] a bolt's failed inputs with their errors; for a failed batch, one with no values
      def failures = @recorder.failures.dup

      # @return [Array<Log>]
      def logs = @recorder.logs.dup

      # @return [Hash{String => Numeric}] totals by name
      def counters = @recorder.metrics["counter"].dup

      # @return [Hash{String => Numeric}] latest values by name
      def gauges = @recorder.metrics["gauge"].dup

      # @return [Hash{String => Array<Numeric>}] all values by name
      def histograms = @recorder.metrics["histogram"].transform_values(&:dup)

      # @return [Array<Float>] the seconds of each `extend_timeout`
      def extensions = @recorder.extensions.dup

      # Moves the fake clock on.
      def advance(seconds)
        @clock.seconds += seconds.rationalize
        self
      end

      # Ends the input: handles partial batches and runs `close`.
      def close
        @runner.finish
        self
      end

      private

      def new_recorder(codec) = Recorder.new(codec, @setup.streams)

      def find_codec(name)
        return Codecs.find("msgpack") || Codecs.find("json") unless name

        Codecs.find(name.to_s) or raise ArgumentError, "codec: takes :json, or :msgpack with its gem, not #{name}"
      end

      def take_id = (@next_id += 1) - 1

      # A frame of one tuple, but for its id.
      def frame_of(values, source, stream, task, origin)
        { "op" => "tuples", "source" => source.to_s, "stream" => stream.to_s, "task" => task, "tuples" => [values],
          "decimals" => true, "origins" => origin && @recorder.carry_input([origin]) }
      end

      def values_of(record, source, stream)
        raise ArgumentError, "a record is a Hash of values by field, not #{record.class}" unless record.is_a?(Hash)

        record = record.transform_keys(&:to_s)
        fields = (@setup.offer["inputs"][source] ||= {})[stream] ||= record.keys
        return record.values_at(*fields) if fields.sort == record.keys.sort

        raise ArgumentError, "#{source}/#{stream} has the fields #{fields}, not #{record.keys}; use feed_from"
      end

      def handle(frame)
        @runner.handle(frame)
        self
      end
    end
  end
end

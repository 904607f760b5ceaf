# frozen_string_literal: true

module Polybolt
  module Testing
    # One emit. `anchors` holds the values of the inputs that it is anchored to.
    Emit = Struct.new(:values, :stream, :task, :anchors) do # rubocop:disable Lint/StructNewOverride
      # @return [Integer, nil] its event time, from a keyed bolt or a window bolt
      attr_reader :time

      # @api private
      def at(time) = tap { @time = time }
    end

    # One failed input: its values, the error with its trace, and whether it was rejected.
    Failure = Struct.new(:values, :error, :rejected) do # rubocop:disable Lint/StructNewOverride
      # A {Retry}'s seconds, and whether waiting may cure the error.
      # They are no members, so that `to_a` and patterns have three parts.
      attr_accessor :retry_after, :transient
    end

    # One log line.
    Log = Struct.new(:level, :text)

    # Stands where the link to a host would, makes the host's checks, and keeps everything.
    class Recorder
      attr_reader :emits, :acked, :failures, :logs, :metrics, :extensions, :frame_bytes

      def initialize(codec, streams)
        @codec = codec
        @streams = streams
        @inputs = {}
        @emits, @acked, @failures, @logs, @extensions = Array.new(5) { [] }
        @metrics = { "counter" => {}, "gauge" => {}, "histogram" => {} }
        @lock = Mutex.new
      end

      def concurrency = 1
      def lane(_hand, _fallback) = nil

      # @return [Array] the values as a frame would hold them
      def deliver(id, values)
        @inputs[id] = shown(carry_input(values))
        carry(values)
      end

      # As {#deliver}, for an input whose answer is not recorded.
      def carry_input(values)
        Streams.new(nil, decimals: true).check("input", values)
        carry(values)
      end

      def emit(values, stream, task, anchor, _id)
        @streams.check(stream, values)
        @emits << Emit.new(shown(carry(values)), stream, task, @inputs.values_at(*anchor))
        nil
      end

      # No task receives it here, unless the emit names one.
      def emit_for_task_ids(values, stream, task, anchor, id)
        emit(values, stream, task, anchor, id)
        [*task]
      end

      def ack(ids) = @acked.concat(@inputs.values_at(*ids))
      def log(level, text) = @logs << Log.new(level.to_sym, clean(text))
      def extend_timeout(milliseconds) = @extensions << milliseconds.fdiv(1000)
      def sync(_ended); end

      def fail_ids(ids, fault, _call = nil)
        ids.each do |id|
          @failures << Failure.new(@inputs[id], clean(fault.error), fault.rejected)
          @failures.last.retry_after = fault.retry_ms&.fdiv(1000)
          @failures.last.transient = fault.transient
        end
      end

      def measure(kind, name, value)
        @lock.synchronize do
          table = @metrics[kind]
          case kind
          when "counter" then table[name] = table.fetch(name, 0) + value
          when "gauge" then table[name] = value
          else (table[name] ||= []) << value
          end
        end
      end

      private

      def clean(text) = Text.clean(text, Link::MAX_TEXT_BYTES)

      # A test sees a decimal as a BigDecimal.
      def shown(value)
        case value
        when Array then value.map { |item| shown(item) }
        when Hash then value.transform_values { |item| shown(item) }
        when Digits then Digits.exact(value)
        else value
        end
      end

      def carry(values)
        @lock.synchronize do
          bytes = @codec.encode_message("decimals" => true, "tuple" => values)
          bytes = bytes.delete_suffix("\nend\n") if @codec.name == "json"
          @frame_bytes = bytes.bytesize
          @codec.decode(bytes)["tuple"]
        end
      end
    end
  end
end

# frozen_string_literal: true

require_relative "../fault"
require_relative "../link"
require_relative "lane"
require_relative "report"

module Polybolt
  module Framed
    # polybolt's own dialect: length-prefixed frames in, reports out.
    class Link < Polybolt::Link
      # The most that a number takes in either codec, with its comma.
      NUMBER_BYTES = 25

      def initialize(...)
        super
        @report = Report.new
        @body = String.new
        @read = @handled = @busy_us = 0
        @stalled = 0.0
        @set_aside = []
      end

      def concurrency = @setup.concurrency

      def lane(hand, fallback)
        return unless @codec.name == "msgpack" && @streams.width(Streams::DEFAULT)

        @lane = Lane.new(self, @codec, @streams, hand, fallback) if @setup.max_frame_bytes >= Lane::MIN_FRAME_BYTES
      end

      # @return [Proc] decodes the last frame afresh, however much later
      def copy_of_frame
        body = @body.dup
        -> { @codec.decode(body) }
      end

      # @param anchor [Integer, Array<Integer>, nil] a bolt's inputs
      # @param id [Integer, nil] the number of a spout's tracked tuple
      def emit(values, stream, task, anchor, id)
        @streams.check_shape(stream, values)
        tuple = encode(values, stream)
        bytes = tuple.bytesize + (anchor.is_a?(Array) ? anchor.size * NUMBER_BYTES : NUMBER_BYTES)
        check_size(bytes)
        add(bytes) do
          run = @report.run_for(stream, task, id)
          @waiting_bytes += ENVELOPE_BYTES if run.parts.empty?
          run.parts << tuple
          run.anchors << anchor
        end
      end

      def emit_for_task_ids(*)
        raise EmitError, "need_task_ids works only in Storm's dialect: polybolt routes a tuple after emit returns"
      end

      def ack(ids) = add(ids.size * NUMBER_BYTES) { ids.each { |id| @report.ack(id, 1) } }

      # @param call [Integer, nil] the call at fault, in a turn
      def fail_ids(ids, fault, call = nil)
        error = clean(fault.error)
        sent = Fault.new(error, fault.rejected, (fault.retry_ms if @setup.host_can_retry?), fault.transient)
        add(error.bytesize + (ids.size * NUMBER_BYTES) + ENVELOPE_BYTES) { @report.fail_ids(ids, sent, call) }
      end

      # Lends the codec, which the thread that writes reports uses too.
      def with_codec = @lock.synchronize { yield @codec }

      # @return [String] a tuple that a turn emits
      def encode_emit(values, stream)
        @streams.check_shape(stream, values)
        encode(values, stream)
      end

      # @param result [String] a turn's, encoded
      def result(result)
        check_size(result.bytesize, "a turn's result")
        add(result.bytesize + 1) { @report.results << result }
      end

      # Asks for a part of a list or a map, and sets other frames aside until the answer comes.
      # Interrupts wait, since a `Timeout` in user code must not leave the answer for the next request.
      # @param request [String] encoded
      # @return [Hash] the `entries` frame
      def fetch(request)
        check_size(request.bytesize, "a turn's output")
        Thread.handle_interrupt(Object => :never) do
          add(request.bytesize) { @report.fetch = request }
          flush
          await_entries
        end
      end

      def measure(kind, name, value) = add(NUMBER_BYTES) { @report.measure(kind, name, value) }

      # Written at once, so that a crash cannot lose the line that explains it.
      def log(level, text)
        text = clean(text)
        add(text.bytesize + ENVELOPE_BYTES) { @report.add("logs", { "level" => level, "text" => text }) }
        flush
      end

      def ready(kind) = announce({ "ready" => true, "kind" => kind }.compact)
      def sync(ended) = announce(ended ? { "synced" => true, "ended" => true } : { "synced" => true })
      def extend_timeout(milliseconds) = announce("extend_ms" => milliseconds)
      def fatal(text) = announce("fatal" => clean(text))

      private

      def announce(fields)
        @lock.synchronize { fields.each { |key, value| @report.set(key, value) } }
        flush
      end

      # The lane's tuples were emitted before this one, so they move to the report first.
      def encode(values, stream)
        @lock.synchronize do
          @lane&.drain(@report) { |moved| @waiting_bytes += moved }
          @codec.encode_tuple(values)
        end
      rescue StandardError, SystemStackError
        @streams.check(stream, values)
        raise
      end

      def await_entries
        while (frame = next_frame)
          return frame if frame["op"] == "entries"

          @set_aside << frame
        end
        raise ProtocolError, "the input ended before the answer to a fetch"
      end

      def read_frame(timeout)
        return @set_aside.shift unless @set_aside.empty?

        timeout && !@input.wait_readable(timeout) ? SILENCE : next_frame
      end

      def next_frame
        header = @input.read(4) or return
        @frame_bytes = header.unpack1("N")
        unless @frame_bytes && @input.read(@frame_bytes, @body)&.bytesize == @frame_bytes
          raise ProtocolError, "the input ended in the middle of a frame"
        end

        @codec.decode(@body).tap { |frame| frame.is_a?(Hash) or raise ProtocolError, "a frame is not a map" }
      end

      # The lane stays shut while progress is read, so that no ack can get ahead of its tuple's emits.
      def take_output
        @lane ? @lane.drain(@report) { note_progress } : note_progress
        return [] if @report.empty?

        body = @report.encode(@codec)
        @report = Report.new
        [[body.bytesize].pack("N"), body]
      end

      def note_progress
        progress = @runner.progress or return
        progress.acks.each { |first, count| @report.ack(first, count) }
        note_position(progress.read, progress.handled)
        note_busy(progress) unless @report.empty?
      end

      def note_position(read, handled)
        return if read == @read && handled == @handled

        @report.set("read", @read = read)
        @report.set("handled", handled) unless handled == read
        @handled = handled
      end

      # Time that a handler spent held up by back-pressure is not its own.
      def note_busy(progress)
        busy_us = ((progress.busy - @stalled) * 1_000_000).round
        @report.set("busy_us", busy_us - @busy_us) if busy_us > @busy_us
        @busy_us = busy_us
      end

      def write(parts)
        return super unless @handled < @read && Thread.current.name != Courier::NAME

        started = Clock.seconds
        super
        @stalled += Clock.seconds - started
      end
    end
  end
end

# frozen_string_literal: true

require "io/wait"
require_relative "courier"
require_relative "text"

module Polybolt
  # What both dialects share: output that any thread may add to, and the rules for when it is written.
  #
  # A subclass turns input into frames (`read_frame`) and what is waiting into bytes (`take_output`).
  class Link
    FLUSH_BYTES = 256 * 1024
    MAX_TEXT_BYTES = 32 * 1024

    # Room for the keys around a tuple.
    ENVELOPE_BYTES = 256

    # What {#receive} returns when its timeout passes.
    SILENCE = { "op" => "silence" }.freeze

    # @return [Integer] the size of the last frame received
    attr_reader :frame_bytes

    def initialize(input, output, codec, setup)
      @input = input
      @output = output
      @codec = codec
      @setup = setup
      @streams = setup.streams
      @max_frame_bytes = setup.max_frame_bytes
      @flush_bytes = [FLUSH_BYTES, setup.max_frame_bytes / 4].min
      @waiting_bytes = 0
      @lock = Mutex.new
      @write_lock = Mutex.new
      @courier = Courier.new(@lock) { flush }
    end

    # @param runner [#progress] asked at each write how far the input is handled
    def open(runner)
      @runner = runner
      @courier.start
    end

    # Sends what is waiting, then waits for a frame.
    # @return [Hash, nil] nil at the end of the input
    def receive(timeout)
      @lock.synchronize { @courier.rest }
      flush
      read_frame(timeout)
    ensure
      @lock.synchronize { @courier.resume }
    end

    # The write has a lock of its own, or every handler thread would queue behind it.
    # Interrupts wait, since a `Timeout` in user code must not leave half a frame on the wire.
    def flush
      @write_lock.synchronize do
        Thread.handle_interrupt(Object => :never) do
          parts = @lock.synchronize { take_output.tap { @waiting_bytes = 0 } }
          write(parts) unless parts.empty?
        end
      end
      nil
    end

    # Has what is waiting sent soon, by another thread.
    def nudge = @lock.synchronize { @courier.ring }

    # The process is about to end, so whatever other threads still add is written at once.
    def close
      @flush_bytes = 0
      flush
    end

    # @return [#emit, nil] a faster way for this thread's plain emits, if the dialect and codec have one
    def lane(_hand, _fallback) = nil

    def check_size(bytes, what = "a tuple")
      limit = @max_frame_bytes
      return if bytes + ENVELOPE_BYTES <= limit

      raise EmitError, "#{what} of #{bytes} bytes does not fit in max_frame_bytes, which is #{limit}"
    end

    private

    # Runs the block, which adds about that many bytes of output, with the lock held and once there is room.
    def add(bytes, &)
      flush until @lock.synchronize { try_to_add(bytes, &) }
      flush if @waiting_bytes >= @flush_bytes
    end

    def try_to_add(bytes)
      return false unless @waiting_bytes.zero? || @waiting_bytes + bytes <= @flush_bytes

      yield
      @waiting_bytes += bytes
      @courier.ring if @courier.waiting?
      true
    end

    def write(parts)
      @output.write(*parts)
    rescue Errno::EPIPE
      @gone ? exit(1) : abort(@gone = "polybolt: the host has gone")
    end

    # JSON may write six bytes for one.
    def clean(text) = Text.clean(text, [MAX_TEXT_BYTES, @setup.max_frame_bytes / 16].min)
  end
end

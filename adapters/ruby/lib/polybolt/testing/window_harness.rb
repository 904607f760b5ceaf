# frozen_string_literal: true

require_relative "turn_harness"

module Polybolt
  module Testing
    # Runs a window bolt on the calling thread. As in the host, hopping windows share their parts, and a tuple that
    # bridges two sessions joins them: both call `merge`.
    class WindowHarness < TurnHarness
      # A span of one key's time. A part has a stored accumulator.
      Span = Struct.new(:key, :start, :end, :accumulator) do
        def overlaps?(other) = key.eql?(other.key) && start < other.end && other.start < self.end
      end

      # @param window [Hash] `size`, `size` and `every`, or `gap`, in seconds; and `emit: :updates`
      # @see TurnHarness#initialize
      def initialize(bolt, key:, window:, **options)
        read_shape(**window)
        @parts = []
        @open = []
        @changed = []
        super(bolt, key:, kind: "window", **options)
      end

      # @return [Array<Window>] those that are open, in the order in which they will close
      def windows = in_order(@open).map { |window| Window.new(*window.first(3)) }

      private

      def read_shape(size: nil, every: nil, gap: nil, emit: nil)
        @updates = emit.to_s == "updates"
        raise ArgumentError, "a window with `gap` takes no other key" if gap && (size || every || @updates)
        return @gap = span(:gap, gap) if gap

        @size = span(:size, size)
        @every = span(:every, every || size)
        raise ArgumentError, "a window's `every` cannot be more than its `size`" if @every > @size
      end

      def take(key, call) = @gap ? join_session(key, call) : join_windows(key, call)

      def join_session(key, call)
        time = call[1]
        return @late << call if time < @watermark

        session = add(Span.new(key, time, time + @gap), call) or return
        @open.reject! { |window| window.overlaps?(session) }
        @open << Span.new(*session.first(3))
      end

      def join_windows(key, call)
        time = call[1]
        starts = (time - (time % @every)).step(time - @size + 1, -@every)
        windows = starts.map { |start| Span.new(key, start, start + @size) }.select { |it| it.end > @watermark }
        return @late << call if windows.empty?
        return unless add(pane(key, time), call)

        @open |= windows
        @changed |= windows if @updates
      end

      def pane(key, time)
        length = @size.gcd(@every)
        Span.new(key, time - (time % length), time - (time % length) + length)
      end

      # @return [Span, nil] the part that has the tuple, in place of those that it overlaps; nil if the call failed
      def add(span, call)
        parts = parts_in(span)
        rows = reduce(span.key, parts, call, call[2], call[1]) or return
        spans = [span, *parts]
        @parts -= parts
        @parts.push(Span.new(span.key, spans.map(&:start).min, spans.map(&:end).max, rows.value)).last
      end

      def catch_up
        closed, @open = @open.partition { |window| window.end <= @watermark }
        in_order(closed | @changed.slice!(0..)).each do |window|
          key, *bounds = window.first(3)
          reduce(key, parts_in(window), ["result", *bounds], [*key, *bounds], window.end - 1)
        end
        @parts.select! { |part| @open.any? { |window| window.overlaps?(part) } } if closed.any?
      end

      def parts_in(span) = @parts.select { |part| part.overlaps?(span) }.sort_by(&:start)
      def in_order(windows) = windows.sort_by.with_index { |window, index| [window.end, index] }

      def reduce(key, parts, call, input, time)
        merges = parts.drop(1).map { |part| ["merge", part.accumulator.first] }
        take_turn(key, Rows.new(parts.first&.accumulator), [*merges, call], input, time)
      end
    end
  end
end

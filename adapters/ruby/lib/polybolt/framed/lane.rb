# frozen_string_literal: true

module Polybolt
  module Framed
    # The fast path: plain emits from the main thread, packed straight into one msgpack buffer with no lock.
    #
    # The owner sets `@writing` and then reads `@open`. Any thread that wants the buffer holds the link's lock,
    # clears `@open` and then waits for `@writing` to fall. Ruby's global lock keeps those steps in order,
    # so the two never overlap; an owner that finds the lane shut takes the ordinary, locked way.
    class Lane
      # The lane learns its size only a page at a time, so it needs this much slack in a frame.
      MIN_FRAME_BYTES = 16 * 1024 * 1024

      # Stands before the packer, and gives it each tuple as the block returns it.
      Rewriter = Struct.new(:packer, :block) do
        def write_array(values) = packer.write_array(block.call(values))
      end

      # @param hand [#anchor] the tuple that the owner is handling
      # @param fallback [#emit] the ordinary way
      def initialize(link, codec, streams, hand, fallback)
        @link = link
        @streams = streams
        @width = streams.width(Streams::DEFAULT)
        @hand = hand
        @fallback = fallback
        @owner = Thread.current
        @open = true
        @writing = false
        @writer = @packer = codec.new_packer(self)
        reset
      end

      # Has tuples pass through the block from now on, or with none, no longer. Only the owner may call it.
      def rewrite(&block)
        @writer = block ? Rewriter.new(@packer, block) : @packer
      end

      # No `return` inside the `begin`: there Ruby throws it, with an allocation.
      def emit(values)
        return @fallback.emit(values) unless Thread.current == @owner

        begin
          @writing = true
          if (packed = @open && values.size == @width)
            @writer.write_array(values)
            @anchors << @hand.anchor
            packed = spill if @full
          end
          @writing = false
        rescue RangeError
          packed = false
        rescue StandardError, SystemStackError
          @streams.check(Streams::DEFAULT, values)
          raise
        ensure
          recover if @writing
        end
        @fallback.emit(values) unless packed
      end

      # Moves the lane's tuples to the report, and keeps the owner out during the block. Needs the link's lock.
      # @yieldparam bytes [Integer] how much was moved
      def drain(report)
        @open = false
        Thread.pass while @writing && Thread.current != @owner
        yield @anchors.empty? ? 0 : move_to(report.run_for(Streams::DEFAULT, nil, nil))
      ensure
        @open = true
      end

      # The packer calls this with each full page, which measures the lane at no cost to a tuple.
      # A long value arrives as the caller's own String, hence the (shared) copy.
      def write(page)
        @pages << page.dup.force_encoding(Encoding::BINARY)
        @bytes += page.bytesize
        @full = @bytes >= Polybolt::Link::FLUSH_BYTES
      end

      private

      def reset
        @pages = []
        @anchors = []
        @bytes = 0
        @full = false
      end

      def move_to(run)
        Thread.handle_interrupt(Object => :never) do
          @packer.flush
          run.parts.concat(@pages)
          run.anchors.concat(@anchors)
          @bytes.tap { reset }
        end
      end

      # A huge tuple is taken back, for the ordinary way to measure it and give it a frame of its own.
      # @return [Boolean] whether the last tuple was sent
      def spill
        huge = @bytes > MIN_FRAME_BYTES / 2
        if huge
          @anchors.pop
          repair
        end
        @writing = false
        @link.flush
        !huge
      end

      # Sending the sound tuples now keeps a run of failures from scanning them again and again.
      def recover
        repair
        @link.flush unless @anchors.empty?
      end

      # Cuts off what follows the last tuple that has an anchor: the remains of an emit that failed.
      def repair
        @packer.flush
        packed = @pages.join
        @pages.clear
        @bytes = 0
        write(packed.byteslice(0, length_of(@anchors.size, packed)))
      ensure
        @writing = false
      end

      # Opens lists and maps by hand, since the unpacker would refuse a deep value that the packer took.
      def length_of(count, packed)
        unpacker = MessagePack::Unpacker.new(allow_unknown_ext: true).feed(packed)
        count += step(unpacker, packed.getbyte(-unpacker.buffer.size)) - 1 while count.positive?
        packed.bytesize - unpacker.buffer.size
      end

      # @return [Integer] how many values the next header announces
      def step(unpacker, type)
        case type
        when 0x90..0x9f, 0xdc, 0xdd then unpacker.read_array_header
        when 0x80..0x8f, 0xde, 0xdf then unpacker.read_map_header * 2
        else unpacker.read.then { 0 }
        end
      end
    end
  end
end

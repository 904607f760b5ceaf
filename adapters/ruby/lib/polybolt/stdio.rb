# frozen_string_literal: true

module Polybolt
  # Moves the protocol to private descriptors, so that printing and child processes cannot touch it.
  module Stdio
    class << self
      # @return [Array(IO, IO)] the protocol's input and output, the same at every call
      def claim
        @claim ||= [take_input, take_output]
      end

      private

      # rubocop:disable Style/GlobalStdStream -- the real descriptors, whatever $stdout has become
      def take_input
        # The host lends its terminal as standard error, for a debugger's prompt.
        terminal = IO.for_fd(2, "rb", autoclose: false) if ENV.delete("POLYBOLT_DEBUG") && STDERR.tty?
        take(0, "rb") { |io| io.reopen(terminal || File::NULL) }
      end

      def take_output
        output = take(1, "wb") { |io| io.reopen(STDERR) }
        output.sync = true
        STDOUT.flush
        STDOUT.sync = true
        output
      end
      # rubocop:enable Style/GlobalStdStream

      # Works on a second IO for the descriptor: `STDOUT.dup` would flush buffered text to the wire.
      def take(descriptor, mode)
        shared = IO.for_fd(descriptor, mode, autoclose: false)
        copy = shared.dup.binmode
        yield shared
        copy
      end
    end
  end
end

# frozen_string_literal: true

module Polybolt
  # The base of this library's errors.
  class Error < StandardError; end

  # Raise it for a bad record that no retry can cure: the record goes straight to the dead letters.
  class Reject < Error; end

  # Raise it to stop the whole run with exit status 1.
  class Fatal < Error; end

  # `emit` was given something that cannot be delivered. Nothing of that tuple was sent.
  class EmitError < Error; end

  # The other end of the pipes does not speak the protocol, or has gone.
  class ProtocolError < Error; end

  # What user code may raise at the cost of one tuple. Anything else ends the process.
  FAILURES = [StandardError, ScriptError, SystemStackError].freeze
end

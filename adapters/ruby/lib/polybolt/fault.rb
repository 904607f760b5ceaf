# frozen_string_literal: true

require_relative "errors"
require_relative "text"
require_relative "transient"

module Polybolt
  # Why tuples failed, and what the host is to do about it.
  # @api private
  Fault = Struct.new(:error, :rejected, :retry_ms, :transient) do
    # A verdict was raised on purpose, so its trace says nothing.
    #
    # @param why [String, Exception]
    # @param listed [Array<Module>] the bolt's `retry_on`
    def self.of(why, listed, reject: false)
      verdict = why.is_a?(Reject) || why.is_a?(Retry)
      error = why.is_a?(Exception) && !verdict ? Text.trace(why) : why.to_s
      return new(error, true, nil, false) if reject || why.is_a?(Reject)
      return new(error, false, why.milliseconds, false) if verdict

      new(error, false, nil, Transient.match?(why, listed))
    end
  end
end

# frozen_string_literal: true

require_relative "../polybolt"
require_relative "testing/bolt_harness"
require_relative "testing/spout_harness"
require_relative "testing/aggregator_harness"
require_relative "testing/state_harness"
require_relative "testing/keyed_harness"
require_relative "testing/window_harness"

module Polybolt
  # Runs a component inside a test, with no host. Values pass through the real codec and the host's checks.
  module Testing
    # Prepares a bolt, feeds it the records, and closes it.
    #
    #   Polybolt::Testing.feed(Split.new, { value: "a b" }).emitted # => [["a"], ["b"]]
    #
    # @return [BoltHarness]
    def self.feed(bolt, *records) = BoltHarness.new(bolt).feed(*records).close
  end
end

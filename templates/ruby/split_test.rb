# frozen_string_literal: true

require "minitest/autorun"
require_relative "split"
require_relative "vendor/polybolt/testing"

# The harness needs no host and no broker.
class SplitTest < Minitest::Test
  def test_each_word_is_emitted_in_lower_case
    result = Polybolt::Testing.feed(Split.new, { value: "Hello stream" })

    assert_equal [["hello"], ["stream"]], result.emitted
    assert_empty result.failures
  end
end

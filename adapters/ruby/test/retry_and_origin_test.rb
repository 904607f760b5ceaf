# frozen_string_literal: true

require_relative "helper"

# Trying later, and a tuple's origin. The conformance cases cover the wire.
class RetryAndOriginTest < Minitest::Test
  include Polybolt::Testing

  class Later < Polybolt::Bolt
    def process(tuple) = raise(Polybolt::Retry.new("busy", after: tuple[:seconds]))
  end

  class Places < Polybolt::Bolt
    def process(tuple)
      emit [tuple.origin&.then { |origin| [origin.offset, origin[:headers], origin["offset"]] }]
      emit [tuple.origin.topic] if tuple[:more]
    end
  end

  def delayed(*delays) = Polybolt::Testing.feed(Later.new, *delays.map { |seconds| { seconds: } }).failures

  def test_a_delay_is_rounded_up_and_has_no_trace
    retried = delayed(1.5, 0.0001, 4.35, -3)

    assert_equal [1.5, 0.001, 4.35, 0], retried.map(&:retry_after)
    assert_equal ["busy"], retried.map(&:error).uniq
  end

  def test_a_delay_that_is_no_number_fails_the_tuple
    ["2", nil, Float::NAN, Float::INFINITY].each do |delay|
      failure, = delayed(delay)

      assert_nil failure.retry_after
      assert_match(/after: takes a finite number of seconds/, failure.error)
    end
  end

  def test_raise_takes_the_delay_as_a_keyword
    assert_equal 2, assert_raises(Polybolt::Retry) { raise Polybolt::Retry, after: 2 }.after
  end

  def test_an_origin_is_read_by_key_or_method_and_names_what_is_not_carried
    origin = { offset: 7, headers: { trace: "\xff".b } }
    harness = BoltHarness.new(Places.new).feed(more: false).feed_from(:input, { more: true }, origin:)

    assert_equal [[nil], [[7, { "trace" => "\xff".b }, 7]]], harness.emitted
    assert_includes harness.failures.first.error, %(no topic: its spout's `carry` has ["offset", "headers"])
  end
end

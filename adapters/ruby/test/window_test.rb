# frozen_string_literal: true

require "bigdecimal"
require_relative "helper"

# Window bolts and their harness. The conformance cases cover the wire.
class WindowTest < Minitest::Test
  include Polybolt::Testing

  class Times < Polybolt::WindowBolt
    def init = { times: [] }
    def add(all, tuple) = all.tap { all[:times] << tuple.time }.tap { raise "bad tuple" if tuple[:k] == "bad" }
    def merge(first, second) = { times: first[:times] + second[:times] }
    def result(all, window) = emit([*window.key, window.start, window.end, all[:times].sort])
  end

  def windows(bolt = Times.new, **window) = WindowHarness.new(bolt, key: :k, window:)
  def feed(harness, *times, key: "a") = times.each { |time| harness.at(time).feed(k: key) }.then { harness }

  def test_a_window_closes_when_the_watermark_reaches_its_end
    harness = feed(windows(size: 1), 999, 1000, 0, -1).advance_watermark(999)

    assert_equal [["a", -1000, 0, [-1]]], harness.emitted
    closed = harness.advance_watermark(1000).emits.last

    assert_equal [["a", 0, 1000, [0, 999]], 999], [closed.values, closed.time]
    assert_equal [[["a"]], [[["a"], 1000, 2000]]], [feed(harness, 999).late, harness.windows.map(&:to_a)]
  end

  def test_hopping_windows_equal_a_plain_computation
    random = Random.new(1)
    times = Array.new(60) { random.rand(20_000) }
    expected = (-4000..20_000).step(2000).map do |start|
      ["a", start, start + 5000, times.grep(start...start + 5000).sort]
    end

    assert_equal expected.reject { _1.last.empty? }, feed(windows(size: 5, every: 2), *times).end_input.emitted
  end

  def test_a_tuple_counts_in_those_of_its_windows_that_are_open
    harness = feed(windows(size: 2, every: 1).advance_watermark(1000), 500).end_input

    assert_equal [[["a", 0, 2000, [500]]], []], [harness.emitted, harness.late]
  end

  def test_a_tuple_joins_the_sessions_that_it_overlaps
    harness = feed(feed(windows(gap: 1), 0, 1500, 2500, 800), 900, key: "b").advance_watermark(2500)

    assert_equal [["b", 900, 1900, [900]], ["a", 0, 2500, [0, 800, 1500]]], harness.emitted
    assert_equal [[["a"]], ["a", 2500, 3500, [2500]]], [feed(harness, 2499).late, harness.end_input.emitted.last]
  end

  def test_updates_are_emitted_as_a_window_changes
    assert_equal [[1], [1, 2], [1, 2]], feed(windows(size: 1, emit: :updates), 1, 2).end_input.emitted.map(&:last)
  end

  def test_a_tuple_that_fails_opens_no_window
    harness = feed(windows(size: 1), 1, key: "bad").end_input

    assert_equal [[], [["bad"]]], [harness.emitted, harness.failures.map(&:values)]
  end

  def test_a_sum_of_big_decimals_stays_exact
    sum = Class.new(Polybolt::WindowBolt) do
      def init = 0
      def add(total, tuple) = total + tuple.exact(:price)
      def merge(first, second) = first + second
      def result(total, _window) = emit([total.to_s("F")])
    end
    harness = windows(sum.new, size: 2, every: 1).feed(k: 1, price: 0.1).at(1000).feed(k: 1, price: 0.2)

    assert_equal [["0.1"], ["0.3"], ["0.2"]], harness.end_input.emitted
  end

  def test_an_add_that_forgets_to_return_its_accumulator_stops_the_run
    counts = Class.new(Times) do
      def init = Hash.new(0)
      def add(counts, tuple) = counts[tuple[:k]] += 1
    end

    assert_match(/must return/, assert_raises(Polybolt::Fatal) { feed(windows(counts.new, size: 1), 0) }.message)
  end

  def test_a_shape_that_the_host_would_refuse_is_refused
    [{}, { size: 0 }, { size: 1, every: 2 }, { gap: 1, size: 1 }].each do |shape|
      assert_raises(ArgumentError) { windows(**shape) }
    end
  end
end

# frozen_string_literal: true

require_relative "helper"

class BatchingTest < ProcessTest
  HOUR = 3_600_000

  def batching(size, age_ms = HOUR, **offer)
    subject("batching", offer: { "batch" => { "size" => size, "age_ms" => age_ms }, **offer })
  end

  def test_groups_go_when_full_at_a_flush_and_at_the_end
    host = batching(2).tuples(["a", 0], ["b", 1], ["a", 2], ["a", 3]).wait_until { |it| it.last("read") == 4 }

    assert_equal [[[0, 2]], [[0, 2]], [0, 2], 1], [host.emitted, host.anchors, host.acked, host.handled]
    host.tell("op" => "flush")

    assert_equal [[0, 2], [1], [3]], host.wait_until { |it| it.handled == 4 }.emitted
    assert_equal [4], host.tuples(["c", 4]).finish.emitted.last
  end

  def test_a_partial_batch_goes_at_its_age_with_no_more_input
    assert_equal [[0]], batching(100, 20).tuples(["a", 0]).wait_until { |it| it.acked.any? }.emitted
  end

  def test_a_failed_batch_is_one_failure_and_spares_other_groups
    host = batching(2).tuples(["fail", 0], ["a", 1], ["fail", 2], ["a", 3]).finish

    assert_equal [[[[0, 1], [2, 1]]], [1, 3]], [host.all("fails").map { |failure| failure["ids"] }, host.acked]
  end

  def test_all_groups_go_once_much_input_is_held
    host = component("def process_batch(_, tuples) = emit([tuples.size])",
                     base: "BatchingBolt", offer: { "batch" => { "size" => 100, "age_ms" => HOUR } })
    17.times { host.tuples(["x" * (1024 * 1024), nil]) }

    assert_equal [16, 1], host.finish.emitted
  end

  def test_concurrent_batches_wait_for_their_group_and_for_their_keys
    host = component(<<~RUBY, base: "BatchingBolt", offer: { "concurrency" => 4, "batch" => { "size" => 1 } })
      def group_key(tuple) = tuple[:do]
      def process_batch(_key, tuples) = tuples.first[:arg] && wait_at_gate
    RUBY
    host.tuples(["a", true], ["a", nil], ["b", nil], ["c", nil], keys: [1, 2, 1, 3]).wait_until { |it| it.acked.any? }

    assert_equal [3], host.acked
    host.open_gate

    assert_equal [3, 0], host.finish.acked.first(2)
  end
end

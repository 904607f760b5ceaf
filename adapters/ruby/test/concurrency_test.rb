# frozen_string_literal: true

require_relative "helper"

class ConcurrencyTest < ProcessTest
  GATED = "def process(tuple) = emit([tuple.id]).then { wait_at_gate if tuple[:do] }; def tick = emit(['tick'])"

  def gated(concurrency) = component(GATED, offer: { "concurrency" => concurrency })

  def test_as_many_handlers_run_as_allowed_and_no_more
    host = gated(256).tuples(*[[true, nil]] * 300)
    host.wait_until { |it| it.emitted.size >= 256 }

    assert_equal [256, 0, []], [host.last("read"), host.handled, host.acked]
    assert_equal host.emitted, host.anchors
    300.times { host.open_gate }

    assert_equal [*0...300], host.finish.acked.sort
  end

  def test_handled_stays_at_the_oldest_running_tuple
    host = gated(4).tuples([nil, nil], [true, nil], [nil, nil], [nil, nil])
    host.wait_until { |it| it.acked.size == 3 && it.handled == 1 }.open_gate

    assert_equal [0, 2, 3], host.acked.sort
    assert_equal 4, host.wait_until { |it| it.handled != 1 }.handled
  end

  def test_tuples_that_wait_for_a_key_are_limited
    host = gated(2).tuples([true, nil], *[[nil, nil]] * 20, keys: [5] * 21)
    host.wait_until { |it| it.emitted.any? }

    assert_equal [[0], 9], [host.emitted, host.last("read")]
    host.open_gate

    assert_equal [*0..20], host.finish.emitted
  end

  def test_equal_keys_never_overlap_and_keep_their_order
    random = Random.new(3)
    keys = Array.new(600) { random.rand(12) }
    host = component(<<~RUBY, offer: { "concurrency" => 8 })
      def process(tuple)
        emit [[tuple[:do], tuple.id]]
        Thread.pass
        emit [[tuple[:do], tuple.id]]
        raise "unlucky" if tuple.id % 7 == 0
      end
    RUBY
    keys.each_slice(50) { |slice| host.tuples(*slice.map { |key| [key, nil] }, keys: slice) }

    assert_equal keys.zip(0..).flat_map { |pair| [pair, pair] }.group_by(&:first),
                 host.finish.emitted.group_by(&:first)
  end

  def test_a_tick_waits_for_the_handlers_before_it
    host = component("def process(_) = wait_at_gate.then { emit ['done'] }; def tick = emit(['tick'])",
                     offer: { "concurrency" => 4 })
    host.tuples([1, 2], [1, 2]).tick
    host.wait_until { |it| it.last("read") == 2 }
    2.times { host.open_gate }

    assert_equal %w[done done tick], host.finish.emitted
  end

  def test_fatal_on_a_handler_thread_stops_the_run
    host = subject("concurrent", offer: { "concurrency" => 4 }).tuples(%w[fatal expired])

    assert_equal [1, "expired"], [host.status.exitstatus, host.last("fatal")]
  end
end

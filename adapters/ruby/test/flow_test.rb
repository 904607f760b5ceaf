# frozen_string_literal: true

require_relative "helper"

class FlowTest < ProcessTest
  in_each_codec "a bolt that stalls in a frame reports what came before" do |codec|
    host = component("def process(tuple) = emit([tuple.id]).then { wait_at_gate if tuple[:do] }", codec:)
    host.tuples([nil, nil], [nil, nil], [true, nil], [nil, nil]).wait_until { |it| it.emitted.size == 3 }

    assert_equal [[0, 1], 3, 2], [host.acked, host.last("read"), host.handled]
    host.open_gate

    assert_equal [0, 1, 2, 3], host.finish.acked
  end

  in_each_codec "a great many emits go in frames of bounded size" do |codec|
    host = component("def process(_) = 4000.times { emit ['x' * 1000] }", codec:).tuples([1, 2]).finish
    sizes = host.received.map { |report| report.fetch("emits", []).sum { |run| run["tuples"].size } }

    assert_equal 4000, sizes.sum
    assert_operator sizes.max, :<, 300
  end

  in_each_codec "a tuple past the frame limit fails and one under it passes" do |codec|
    limit = 16 * 1024 * 1024
    host = component("def process(tuple) = emit(['x' * tuple[:do]])", codec:, offer: { "max_frame_bytes" => limit })
    host.tuples([5, nil], [limit, nil], [limit - 1000, nil], [6, nil]).finish

    assert_equal [[5, limit - 1000, 6], [0, 2, 3], [1]], [host.emitted.map(&:size), host.anchors, host.failed]
    assert_match(/max_frame_bytes/, host.errors.first)
  end

  def test_a_frame_may_arrive_a_byte_at_a_time
    host = subject
    host.encode(host.tuples_frame([%w[echo héllo]])).each_char { |byte| host.write(byte) }

    assert_equal ["héllo"], host.finish.emitted
  end

  def test_input_that_ends_inside_a_frame_is_an_error
    [2, 9].each do |length|
      host = subject
      host.write(host.encode(host.tuples_frame([%w[echo a]])).byteslice(0, length))

      assert_equal 1, host.finish.status.exitstatus
      assert_match(/ended in the middle of a frame/, host.stderr)
    end
  end

  in_each_codec "threads that a handler starts emit whole and in order" do |codec|
    host = component(<<~RUBY, codec:).tuples([1, 2]).finish
      def process(_tuple)
        emit [["first"]]
        work = ->(name) { 300.times { |n| emit [[name, n, "x" * 2000]]; Thread.pass } }
        Array.new(4) { |name| Thread.new(name, &work) }.tap { work.call(4) }.each(&:join)
        emit [["last"]]
      end
    RUBY
    first, *middle, last = host.emitted

    assert_equal [["first"], ["last"], [0]], [first, last, host.anchors.uniq]
    assert_equal([[*0...300]] * 5, middle.group_by(&:first).values.map { |rows| rows.map { |row| row[1] } })
  end

  def test_a_background_thread_is_heard_while_the_bolt_waits_and_is_not_anchored
    host = component(<<~RUBY)
      def prepare = @thread = Thread.new { 2.times { wait_at_gate; emit ["alone"] } }
      def process(_tuple) = @thread.join
    RUBY
    host.wait_until { |it| it.last("ready") }.open_gate
    host.wait_until { |it| it.emitted.any? }.tuples([1, 2]).wait_until { |it| it.last("read") }.open_gate

    assert_equal [nil, nil], host.finish.anchors
  end

  def test_another_thread_may_ack_by_hand_and_never_overtakes_an_emit
    host = component(<<~RUBY).tuples(*[[1, 2]] * 2000)
      manual_ack
      def prepare = Thread.new(@queue = Queue.new) { |queue| loop { ack queue.pop; logger.info "flush" } }
      def process(tuple) = emit([tuple.id]).then { @queue << tuple; Thread.pass }
    RUBY
    emitted = acked = 0
    while acked < 2000
      report = host.read
      emitted += report.fetch("emits", []).sum { |run| run["tuples"].size }
      acked += report.fetch("acks", []).sum(&:last)

      assert_operator acked, :<=, emitted
    end
  end

  def test_a_timeout_inside_emit_leaves_the_frames_whole
    host = component(<<~RUBY).tuples(*[[1, 2]] * 3).finish
      require "timeout"
      def process(tuple) = Timeout.timeout(0.001) { loop { emit [tuple.id] } }
    RUBY

    assert_equal [0, 1, 2], host.failed
    assert host.emitted == host.anchors, "every value is its anchor"
  end
end

# frozen_string_literal: true

require_relative "helper"

class ClassicTest < ProcessTest
  HEARTBEAT = { "id" => "h", "comp" => nil, "stream" => "__heartbeat", "task" => -1, "tuple" => [] }.freeze
  TICK = { "id" => "t", "comp" => "__system", "stream" => "__tick", "task" => -1, "tuple" => [5] }.freeze

  def tuple(id, *values) = { "id" => id, "comp" => "source", "stream" => "default", "task" => 2, "tuple" => values }

  def talk(host, *messages)
    host.write(messages.map { |message| host.encode(message) }.join)
    host
  end

  def brief(host) = host.received.map { |it| it.values_at("command", "tuple", "anchors", "id").compact }

  in_each_codec "a bolt speaks Storm's dialect when there is no offer" do |codec|
    host = subject(codec:, offer: nil)
    talk(host, tuple("-7", "echo", "é"), HEARTBEAT, TICK, tuple("8", "reject", "bad"), tuple("9", "metrics", 1)).finish

    assert_equal({ "pid" => host.pid }, host.answer)
    assert_equal [["emit", ["é"], ["-7"]], %w[ack -7], ["sync"], %w[ack t], ["emit", ["tick"]], ["error"], %w[fail 8],
                  %w[ack 9]], brief(host)
    assert_equal [false, "", 0], [host.received.first["need_task_ids"], host.stderr, host.status.exitstatus]
  end

  in_each_codec "task ids are found behind other input" do |codec|
    host = talk(subject(codec:, offer: nil), tuple("1", "task_ids", "a"), tuple("2", "echo", "b"), HEARTBEAT)

    refute host.read.key?("need_task_ids")
    assert_equal [["emit", ["a"], ["1"]], ["emit", [[4, 5]], ["1"]], %w[ack 1], ["emit", ["b"], ["2"]], %w[ack 2],
                  ["sync"]], brief(talk(host, [4, 5]).finish)
  end

  in_each_codec "input that ends inside a message is an error" do |codec|
    host = subject(codec:, offer: nil)
    host.write(host.encode(HEARTBEAT).byteslice(0, 12))

    assert_equal 1, host.finish.status.exitstatus
    assert_match(/ended in the middle of a message/, host.stderr)
  end

  def test_another_thread_gets_task_ids_while_the_bolt_waits
    host = component("def prepare = Thread.new { wait_at_gate; emit [emit([0], need_task_ids: true)] }", offer: nil)
    talk(host, HEARTBEAT).read
    host.tap(&:open_gate).read

    assert_equal [[6]], talk(host, [6]).read["tuple"]
  end

  def test_slips_that_would_end_a_storm_worker_stay_off_the_wire
    host = component(<<~RUBY, offer: nil)
      def process(tuple)
        2.times { ack tuple }
        emit [1]
        [[[1, 2]], [["\\xFF"]], [[1], { stream: "nowhere" }]].each { |bad| emit(*bad) rescue next }
      end
    RUBY

    assert_equal [%w[ack 1], ["emit", [1]]], brief(talk(host, tuple("1", 0, 0)).finish)
  end

  def test_fatal_is_an_error_message_and_a_failing_exit
    host = talk(subject(offer: nil), tuple("1", "fatal", "expired"))

    assert_equal [1, [{ "command" => "error", "msg" => "expired" }]], [host.status.exitstatus, host.received]
  end

  in_each_codec "a batch goes by age and fails under one error" do |codec|
    host = talk(subject("batching", codec:, offer: nil), tuple("1", "fail", 0), tuple("2", "fail", 0))
    host.wait_until { |it| brief(it).include?(%w[fail 2]) }

    assert_equal [["error"], %w[fail 1], %w[fail 2]], brief(host).uniq
  end

  def test_a_spout_syncs_after_each_command
    host = subject("spout", offer: nil, conf: { "conformance.count" => 1 })
    talk(host, { "command" => "next", "id" => "" }, { "command" => "ack", "id" => 0 }, { "command" => "new" }).finish

    assert_equal [["emit", [0], 0], ["sync"], ["emit", [%w[ack id-0]]], ["sync"], ["sync"]], brief(host)
  end
end

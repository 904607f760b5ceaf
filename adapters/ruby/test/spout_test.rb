# frozen_string_literal: true

require_relative "helper"

class SpoutTest < ProcessTest
  def ask(host, frame)
    host.received.clear
    host.tell(frame)
    host.wait_until { |it| it.last("synced") }
  end

  in_each_codec "tracked tuples are numbered and their own ids come back" do |codec|
    host = subject("spout", codec:, conf: { "conformance.count" => 2 })

    assert_equal [["activate"]], ask(host, "op" => "activate").emitted
    runs = Array.new(3) { ask(host, "op" => "next", "count" => 1).all("emits").first.values_at("tuples", "id") }

    assert_equal [[[[0]], 0], [[[1]], 1], [[["untracked"]], nil]], runs
    assert ask(host, "op" => "next", "count" => 9).last("ended")
    assert_equal [%w[ack id-1], %w[fail id-0]],
                 ask(host, "op" => "settle", "acks" => [[1, 1]], "fails" => [[0, 1]]).emitted
    assert_predicate host.finish.status, :success?
  end

  def test_a_failure_reopens_a_finished_spout_only_if_it_has_its_own_fail_tuple
    plain = Class.new(Polybolt::Spout) { def next_tuple = emit([1], id: 1).then { finish } }
    retrying = Class.new(plain) { def fail_tuple(_id); end }
    [[plain, :fail_tuple, 1], [retrying, :ack, 1], [retrying, :fail_tuple, 2],
     [Class.new(retrying), :fail_tuple, 2]].each do |spout, answer, emits|
      harness = Polybolt::Testing::SpoutHarness.new(spout.new).poll(9).public_send(answer, 1)

      assert_equal emits == 1, harness.finished?
      assert_equal emits, harness.poll(9).emitted.size
      assert_predicate harness, :finished?
    end
  end

  def test_a_failed_emit_takes_no_number
    host = component(<<~RUBY, base: "Spout")
      def next_tuple = emit([(@values ||= [2**70, 1]).shift], id: :any)
    RUBY
    ask(host, "op" => "next", "count" => 1)

    assert_match(/next_tuple raised Polybolt::EmitError/, host.all("logs").first["text"])
    assert_equal 0, ask(host, "op" => "next", "count" => 1).all("emits").first["id"]
  end
end

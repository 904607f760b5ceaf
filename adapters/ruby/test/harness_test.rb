# frozen_string_literal: true

require "logger"
require_relative "helper"

class HarnessTest < Minitest::Test
  include Polybolt::Testing

  class Retrying < Polybolt::Spout
    def prepare = (@queue = %w[a b])
    def next_tuple = @queue.empty? ? finish : @queue.shift.then { |word| emit [word], id: word }
    def fail_tuple(word) = @queue << word
  end

  def bolt(base = Polybolt::Bolt, &) = Class.new(base, &).new

  def test_a_tuple_reads_by_name_position_and_pattern
    seen = nil
    BoltHarness.new(bolt { define_method(:process) { |tuple| seen = tuple } })
               .feed_from("orders", { id: 7, "a-b" => "x" }, stream: :paid, task: 5)

    assert_equal [7, 7, "x", "x"], [seen[:id], seen["id"], seen[1], seen[-1]]
    assert_equal ["orders", "paid", 5, { id: 7, "a-b": "x" }], [seen.source, seen.stream, seen.task, seen.to_h]
    assert((seen in { id: 7 }) && (seen in [7, "x"]))
    assert_match(/no field :price; its fields are \["id", "a-b"\]/, assert_raises(KeyError) { seen[:price] }.message)
  end

  def test_emits_show_their_streams_and_anchors
    harness = BoltHarness.new(bolt { def process(tuple) = emit([tuple[:n] * 2], stream: :big) }).feed(n: 2)

    assert_equal [[Emit.new([4], "big", nil, [[2]])], [], [[2]]], [harness.emits, harness.emitted, harness.acked]
  end

  def test_the_fake_clock_passes_ticks_and_ages_in_order
    timed = bolt(Polybolt::BatchingBolt) do
      def tick = emit(["tick", now.to_f])
      def process_batch(_key, _tuples) = emit(["batch", now.to_f])
    end
    harness = BoltHarness.new(timed, tick: 0.2, batch: { age: 0.3 }, now: Time.at(0)).feed(n: 1)
    4.times { harness.advance(0.1) }

    assert_equal [["tick", 0.2], ["batch", 0.3], ["tick", 0.4]], harness.emitted
  end

  def test_a_group_key_that_raises_fails_one_tuple
    picky = bolt(Polybolt::BatchingBolt) do
      def group_key(tuple) = 1 / tuple[:n]
      def process_batch(_key, tuples) = tuples.clear
    end
    harness = Polybolt::Testing.feed(picky, { n: 0 }, { n: 1 })

    assert_equal [[[0]], [[1]]], [harness.failed, harness.acked]
  end

  def test_the_logger_is_a_standard_one
    harness = BoltHarness.new(talker = bolt)
    talker.logger.then do |logger|
      assert_kind_of Logger, logger
      logger.debug { flunk "below the level" }
      logger.info("db") { "up" }
      logger.fatal(IOError.new("gone"))
      logger.formatter = ->(severity, _time, _name, text) { "#{severity}/#{text}\n" }
      logger.warn("slow")
    end

    assert_equal [[:info, "db: up"], [:error, "IOError: gone"], [:warn, "WARN/slow"]], harness.logs.map(&:to_a)
  end

  def test_metrics_add_up_and_refuse_what_is_no_measurement
    harness = BoltHarness.new(meter = bolt)
    [2, 0.5].each { |value| %i[counter gauge histogram].each { |kind| meter.public_send(kind, :n, value) } }

    assert_equal([2.5, 0.5, [2, 0.5]], [harness.counters, harness.gauges, harness.histograms].map { |all| all["n"] })
    [-1, "1", Float::NAN].each { |value| assert_raises(ArgumentError) { meter.counter(:n, value) } }
  end

  def test_a_bolt_with_no_handler_is_fatal
    assert_match(/must define process/, assert_raises(Polybolt::Fatal) { BoltHarness.new(bolt).feed(n: 1) }.message)
  end

  def test_a_bolt_that_is_not_running_says_so_and_never_shows_its_conf
    assert_match(/not running/, assert_raises(Polybolt::Error) { bolt.emit([1]) }.message)
    BoltHarness.new(guarded = bolt, conf: { password: "hunter2" })

    assert_equal "hunter2", guarded.conf["password"]
    refute_match(/hunter2/, guarded.inspect)
  end

  def test_records_of_one_stream_must_have_the_same_fields
    harness = BoltHarness.new(bolt { def process(tuple) = emit(tuple.values) }).feed({ a: 1, b: 2 }, { b: 4, a: 3 })

    assert_equal [[1, 2], [3, 4]], harness.emitted
    assert_raises(ArgumentError) { harness.feed(c: 1) }
  end

  def test_a_failure_undoes_a_spouts_finish
    harness = SpoutHarness.new(Retrying.new).poll(10)

    assert_equal [%w[a b], true], [harness.pending, harness.finished?]
    refute_predicate harness.ack("a").fail_tuple("b"), :finished?
    assert_equal [[["a"], ["b"], ["b"]], true], [harness.poll(10).emitted, harness.finished?]
  end
end

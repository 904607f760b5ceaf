# frozen_string_literal: true

require "bigdecimal"
require_relative "helper"

# Keyed bolts and their harness. The conformance cases cover the wire.
class KeyedTest < ProcessTest
  include Polybolt::Testing

  # Runs the block for each tuple, and emits each timer.
  def keyed(timer: nil, **options, &process)
    bolt = Class.new(Polybolt::KeyedBolt) do
      define_method(:process, &process)
      define_method(:on_timer) do |name, state|
        emit [name, state.time]
        timer&.call(state)
      end
    end
    KeyedHarness.new(bolt.new, key: :k, **options)
  end

  def error_of(&) = keyed(&).feed(k: 1).failures.first.error

  def turns(host, *turns) = host.tell("op" => "turns", "id" => 0, "turns" => turns).then { host }

  def child(body, codec, **offer)
    terms = { "inputs" => [%w[source default]] }
    component(body, base: "KeyedBolt", codec:, offer: { "keyed" => terms, **offer })
  end

  STORED = [:open, { count: 1, last: { at: [:a] } }, { "count" => 1 }, { 1 => 2, a: 1, "a" => 2, [1e20] => nil }, {},
            { "\xFF".b => 1 }, { "$symbol" => "text" }, { "$symbol": :a }, { "$bytes": 1 }, { "$hash" => [[], 1] },
            BigDecimal("0.1"), BigDecimal("90071992547409.935"), BigDecimal("Infinity"), 2**70, false].freeze

  in_each_codec "what is stored comes back as it went" do |codec|
    STORED.each do |value|
      seen = nil
      harness = keyed(codec:) do |_tuple, state|
        next seen = [state.value, state.list(:all).first, state.map(:all)[1]] unless state.value.nil?

        state.value = state.map(:all)[1] = value
        state.list(:all) << value
      end

      assert_empty harness.feed({ k: 1 }, { k: 1 }).failures
      assert_equal ([value] * 4).inspect, [*seen, harness.value(1)].inspect
    end
  end

  in_each_codec "a result does not depend on where turns are cut" do |codec|
    body = <<~RUBY
      def process(tuple, state)
        tally = state.value ||= { phase: :new, words: Hash.new(0) }
        emit [[tally[:phase] == :new, tally[:words][tuple[:arg]] += 1]]
        tally[:phase] = :old
      end
    RUBY
    calls = %w[a b a].map { |word| [0, 1, ["add", word]] }
    whole, first = turns(child(body, codec), [[], nil, calls], [[], nil, calls.take(1)]).finish.all("results")
    rest, = turns(child(body, codec), [[], first[1], calls.drop(1)]).finish.all("results")

    assert_equal [[[true, 1]], [[false, 1]], [[false, 2]]], whole.last.map(&:last)
    assert_equal [whole[1], whole.last.map(&:last)], [rest[1], (first.last + rest.last).map(&:last)]
  end

  def test_what_would_not_come_back_is_refused_by_name
    { "Time is not a value" => Time.at(0), "default block" => Hash.new { 0 }, "use to_h" => Class.new(Hash).new,
      "compare_by_identity" => {}.compare_by_identity, "nest" => [].tap { |it| it << it } }.each do |words, value|
      assert_match(/cannot store state.value: .*#{words}/, error_of { |_, state| state.value = value })
    end
    assert_match(/an entry of the list 'log'/, error_of { |_, state| state.list(:log) << Object.new })
    assert_match(/a key of the map 'seen'/, error_of { |_, state| state.map(:seen)[Object.new] })
  end

  def test_a_bad_timer_or_emit_is_refused
    assert_match(/epoch milliseconds, not 1.5/, error_of { |_, state| state.set_timer(:a, 1.5) })
    assert_match(/:event or :batch/, error_of { |_, state| state.set_timer(:a, 1, clock: :wall) })
    assert_match(/name is a String/, error_of { |_, state| state.cancel_timer(nil) })
    assert_match(/field 'out'/, keyed(outputs: %i[out]) { |_, _| emit [Time.at(0)] }.feed(k: 1).failures.first.error)
  end

  def test_a_state_and_its_collections_end_with_their_call
    kept = nil
    keyed { |_tuple, state| kept = [state, state.list(:a), state.map(:b)] }.feed(k: 1)
    state, list, map = kept

    [-> { state.value }, -> { state.value = 1 }, -> { state.clear }, -> { state.list(:a) }, -> { list << 1 },
     -> { list.to_a }, -> { map[1] }].each { |use| assert_raises(Polybolt::StateError, &use) }
  end

  def test_raising_undoes_the_call
    harness = keyed do |tuple, state|
      (state.value ||= []) << tuple[:n]
      emit [(state.list(:all) << tuple[:n]).size]
      state.set_timer(:due, tuple[:n])
      raise "no" if tuple[:n] == 2
    end
    harness.feed({ k: "a", n: 1 }, { k: "a", n: 2 }, { k: "b", n: 2 })

    assert_equal [[1], [1], { "due" => 1 }], [harness.value("a"), harness.list(:all, "a"), harness.timers("a")]
    assert_equal [[[1]], [["a"]]], [harness.emitted, harness.keys]
  end

  def test_a_failure_has_its_input_and_its_verdict
    failure, = keyed { |_, _| raise Polybolt::Retry.new(after: 2) }.feed(k: 1).failures

    assert_equal [[1], 2], [failure.values, failure.retry_after]
  end

  def test_collections_are_read_in_pages_and_may_shrink_meanwhile
    harness = keyed do |_tuple, state|
      map = state.map(:seen)
      list = state.list(:all).append(*0...2500).each { |number| map[2499 - number] = nil }
      emit [list.to_a, map.keys, map.key?(7.0), map.fetch(7, "none"), map.fetch(:x, &:name)]
      map.each { |key, _| map.delete(key) }
      emit [map.size, list.clear.empty?]
    end

    assert_equal [[[*0...2500], [*0...2500], true, nil, "x"], [0, true]], harness.feed(k: 1).emitted
  end

  def test_equal_keys_share_a_state_across_sources
    harness = keyed(key: { orders: :id, payments: :order }) { |tuple, state| (state.value ||= []) << tuple.source }
    harness.feed_from(:orders, { id: 1 }, { id: "1" }).feed_from(:payments, { cents: 5, order: 1.0 })

    assert_equal [%w[orders payments], %w[orders]], [harness.value(1), harness.value("1")]
  end

  def test_a_timer_fires_once_it_is_due
    harness = keyed(now: Time.at(100)) do |tuple, state|
      state.set_timer(:event, tuple.time + 10)
      state.set_timer(:wall, now + 5, clock: :batch)
    end

    assert_empty harness.at(1).feed(k: 1).at(5).feed(k: 1).advance_watermark(15).advance(4).emitted
    assert_equal({ "wall" => 105_000 }, harness.timers(1, clock: :batch))
    assert_equal [["event", 15], ["wall", 105_000]], harness.advance_watermark(16).advance(1).emitted
  end

  def test_the_watermark_cannot_fall
    assert_raises(ArgumentError) { keyed { |_, _| nil }.advance_watermark(Time.at(1)).advance_watermark(999) }
  end

  def test_time_order_holds_tuples_and_puts_timers_among_them
    harness = keyed(order: :time) do |tuple, state|
      emit ["tuple", tuple.time]
      state.set_timer(:due, 20) if tuple.time == 10
    end
    [30, 20, 10, 40].each { |time| harness.at(time).feed(k: 1) }

    assert_empty harness.emitted
    harness.advance_watermark(40).at(39).feed(k: 2)

    assert_equal [["tuple", 10], ["tuple", 20], ["due", 20], ["tuple", 30]], harness.emitted
    assert_equal [[[2]], ["tuple", 40]], [harness.late, harness.end_input.emitted.last]
  end

  def test_a_timer_that_sets_itself_again_ends_with_the_input
    arm = ->(state) { state.set_timer(:beat, state.time + 10) }
    harness = keyed(timer: arm) { |_tuple, state| arm.call(state) }.feed(k: 1).advance_watermark(25).end_input

    assert_equal [10, 20, 30], harness.emitted.map(&:last)
    assert_raises(ArgumentError) { harness.feed(k: 1) }
  end

  def test_a_timer_that_never_moves_on_is_named
    arm = ->(state) { state.set_timer(:stuck, 0) }
    harness = keyed(timer: arm) { |_tuple, state| arm.call(state) }.feed(k: 1)

    assert_match(/'stuck'/, assert_raises(Polybolt::Error) { harness.advance_watermark(1) }.message)
  end

  def test_a_key_with_no_timer_expires
    harness = keyed(ttl: 1) do |tuple, state|
      state.value = 1
      state.set_timer(:due, 5000) if tuple[:k] == "timed"
    end
    harness.feed({ k: "old" }, { k: "timed" }, { k: "new" }).at(1500).feed(k: "new")

    assert_equal [["timed"], ["new"]], harness.advance_watermark(2000).keys
  end

  in_each_codec "an input's decimal keeps its digits in state" do |codec|
    price = BigDecimal("90071992547409.93")
    harness = keyed(codec:) do |tuple, state|
      emit [state.value[:price], tuple.exact(:price), tuple.origin.offset] if state.value
      state.value = { price: tuple[:price] }
    end
    harness.feed(k: 1, price:).feed_from(:input, { k: 1, price: price + 1 }, origin: { offset: 7 })

    assert_equal [[price, price + 1, 7]], harness.emitted
  end

  in_each_codec "a turn that outgrows a frame fails at the call that did it" do |codec|
    host = child('def process(_tuple, _state) = emit(["x" * 30_000])', codec, "max_frame_bytes" => 65_536)
    call = [0, 1, ["emit", nil]]
    turns(host, [[1], nil, [call] * 3], [[2], nil, [call] * 2]).finish

    assert_equal [[0], [2], [1]], [host.failed, host.all("fails").map { _1["call"] }, host.all("results").map(&:first)]
  end

  def test_an_input_that_ends_before_a_fetch_is_answered_ends_the_process
    host = turns(child("def process(_tuple, state) = state.list(:a).size", "msgpack"), [[], nil, [[0, 1, [1, 2]]]])

    assert_equal [1, []], [host.finish.status.exitstatus, host.failed]
    assert_includes host.stderr, "before the answer to a fetch"
  end
end

# frozen_string_literal: true

require_relative "helper"

# Aggregators and states, and their harnesses. The conformance cases cover the wire.
class ExactlyOnceTest < ProcessTest
  include Polybolt::Testing

  class Count < Polybolt::Aggregator
    attr_reader :batch

    def init(batch)
      @batch = batch
      Hash.new(0)
    end

    def aggregate(counts, tuple) = counts[tuple[:tag].downcase] += 1
    def complete(counts) = counts.each { |tag, count| emit [tag, count] }
  end

  # Right, unless `fault` says otherwise.
  class Total < Polybolt::State
    def initialize(store, fault: nil)
      super()
      @store = store
      @fault = fault
    end

    def update(tuples)
      @added = tuples.sum { |tuple| tuple[:n] }
    end

    def commit(batch)
      faults = { always: true, unless_equal: @store[:txid] != batch.txid }
      fresh = faults.fetch(@fault) { batch.new?(@store[:journal_id], @store[:txid]) }
      @store.update(journal_id: batch.journal_id, txid: batch.txid, total: @store[:total] + @added) if fresh
      emit [@fault == :attempt ? batch.attempt : @store[:total]] if fresh || @fault != :mute
    end
  end

  def totals(fault = nil)
    store = { txid: 0, total: 0 }
    StateHarness.new(Total.new(store, fault:), stored: -> { store })
  end

  def test_an_aggregator_starts_each_batch_afresh
    harness = AggregatorHarness.new(count = Count.new, outputs: %i[tag count], now: Time.at(5), journal_id: "j")
    harness.feed({ tag: "a" }, { tag: "A" }).complete(watermark: 4000).advance(1.5).feed(tag: "a").complete.complete

    assert_equal [["a", 2], ["a", 1]], harness.emitted
    assert_equal [3, 1, 6500, 4000, "j", nil, 0, true, false], count.batch.to_a
    assert_raises(ArgumentError) { harness.complete(watermark: 3999) }
  end

  def test_only_the_last_batch_is_final
    harness = AggregatorHarness.new(count = Count.new)

    assert_equal([false, true], [false, true].map { |final| harness.complete(final:).then { count.batch.final? } })
    assert_raises(ArgumentError) { harness.complete }
  end

  def test_a_failed_batch_emits_nothing_and_is_replayed
    once = Class.new(Count) { def complete(counts) = super.then { raise IOError if batch.attempt == 1 } }.new
    harness = AggregatorHarness.new(once, now: Time.at(0)).feed(tag: "a")

    assert_raises(IOError) { harness.complete(watermark: 7) }
    assert_empty harness.emitted
    assert_equal [["a", 1]], harness.advance(9).complete.emitted
    assert_equal [1, 2, 0, 7], once.batch.first(4)
  end

  def test_a_number_is_refused_as_an_accumulator
    sum = Class.new(Count) { def init(_batch) = 0 }.new

    assert_match(/in place/, assert_raises(Polybolt::Fatal) { AggregatorHarness.new(sum).complete }.message)
  end

  def test_an_emit_outside_a_share_is_refused
    %i[prepare init close].each do |hook|
      early = Class.new(Count) { define_method(hook) { |*| emit ["a", 1] } }.new

      assert_raises(Polybolt::EmitError) { AggregatorHarness.new(early).complete.close }
    end
  end

  def test_a_sound_state_takes_repeated_and_old_commits
    harness = totals.feed({ n: 2 }, { n: 3 }).commit_twice.feed(n: 1).commit_twice

    assert_equal [[5], [6], [6]], harness.replay(1).restart.commit.emitted
  end

  def test_committing_twice_catches_each_fault
    { always: /changed the store/, mute: /something else/, attempt: /something else/ }.each do |fault, words|
      assert_match words, assert_raises(NotRepeatable) { totals(fault).feed(n: 2).commit_twice }.message
    end
  end

  def test_replaying_an_old_commit_catches_a_state_that_tests_only_for_its_own_txid
    harness = totals(:unless_equal).feed(n: 2).commit_twice.commit_twice

    assert_match(/commit 1 changed the store/, assert_raises(NotRepeatable) { harness.replay(1) }.message)
  end

  def test_a_store_that_lacks_a_batch_with_tuples_stops_the_run
    store = { total: 0 }
    harness = StateHarness.new(Total.new(store), shard: 2)
    old, recent = [1, 2].map { |n| harness.feed(n:).commit.then { store.dup } }
    harness.commit
    store.replace(recent) # It lacks only an empty batch.

    assert_equal [3], harness.restart.commit.emitted.last
    { old => /shard 2 has lost data: it ends at batch 1, but batch 2/, {} => /it is empty/ }.each do |backup, words|
      store.replace(backup)

      assert_match words, assert_raises(Polybolt::Fatal) { harness.commit }.message
    end
  end

  def test_only_a_journal_in_memory_takes_anothers_store_and_still_knows_a_repeat
    store = { journal_id: "old", txid: 9, total: 5 }
    refusal = assert_raises(Polybolt::Fatal) { StateHarness.new(Total.new(store)).commit }
    harness = StateHarness.new(Total.new(store), stored: -> { store }, durable: false)

    assert_includes refusal.message, "another journal (old, not test)"
    assert_equal [[7]], harness.feed(n: 2).commit_twice.emitted
  end

  def test_what_is_no_journal_id_and_txid_is_refused
    batch = Polybolt::Batch.from_frame({ "txid" => 1, "journal_id" => "j", "durable" => false })

    [%w[j 1], [1, "j"], [nil, 1]].each { |stored| assert_raises(Polybolt::Fatal) { batch.new?(*stored) } }
  end

  def test_a_state_that_commits_tuples_unchecked_is_warned_once
    harness = totals(:unless_equal).commit

    assert_empty totals.feed(n: 1).commit_twice.logs + harness.logs
    assert_equal [:warn], harness.feed(n: 1).commit_twice.feed(n: 1).commit.logs.map(&:level)
    assert_includes harness.logs.first.text, "Total committed without checking"
  end

  def test_only_exactly_once_anchors_what_a_handler_left_loose
    loose = Class.new(Polybolt::Bolt) do
      def process(_tuple)
        emit [1], anchors: []
        Thread.new { emit [2], anchors: [] }.join
      end
    end

    { true => [["a"]], false => [] }.each do |exactly_once, anchors|
      assert_equal [anchors, []], BoltHarness.new(loose.new, exactly_once:).feed(v: "a").emits.map(&:anchors)
    end
  end

  def test_a_commit_cannot_be_repeated_unchecked
    assert_raises(ArgumentError) { StateHarness.new(Total.new({ txid: 0, total: 0 })).commit_twice }
  end

  def test_a_state_knows_its_shard_and_each_tuples_source
    state = Class.new(Polybolt::State) do
      def prepare = logger.info("shard #{shard}")
      def update(tuples) = emit([tuples.map(&:source)], stream: :sources)
      def commit(batch) = batch.new?(nil, nil)
    end
    harness = StateHarness.new(state.new, shard: 3).feed_from(:left, { a: 1 }).feed_from(:right, { b: 2 }).commit

    assert_equal [[[%w[left right]]], ["shard 3"]], [harness.emitted(:sources), harness.logs.map(&:text)]
  end

  def test_with_no_offer_it_names_what_it_needs_and_exits
    { "Aggregator" => "exactly_once", "State" => "state", "KeyedBolt" => "keyed",
      "WindowBolt" => "window" }.each do |base, key|
      host = component("", base:, offer: nil, codec: "json")

      assert_equal 1, host.status.exitstatus
      assert_includes host.stderr, "Subject needs `#{key}`"
    end
  end
end

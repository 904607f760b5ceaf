# frozen_string_literal: true

require_relative "helper"

class BoltTest < ProcessTest
  in_each_codec "a frame gets anchored emits and one range of acks" do |codec|
    host = subject(codec:).tuples(["many", 2], %w[other a], %w[loose b], ["direct", 7], %w[echo c]).finish

    assert_equal({ "pid" => host.pid, "polybolt" => { "version" => 1, "codec" => codec } }, host.answer)
    assert_path_exists File.join(host.folder, host.pid.to_s)
    assert_equal [0, 1, "a", "b", "direct", "c"], host.emitted
    assert_equal [0, 0, 1, nil, 3, 4], host.anchors
    assert_equal [["default", nil], ["other", nil], ["default", nil], ["direct", 7], ["default", nil]],
                 host.all("emits").map { |run| run.values_at("stream", "task") }.chunk(&:itself).map(&:first)
    assert_equal [[0, 1, 2, 3, 4], 5, "", 0], [host.acked, host.handled, host.stderr, host.status.exitstatus]
  end

  in_each_codec "hooks emit with no anchor and a tick takes an id" do |codec|
    host = subject(codec:, conf: { "conformance.greet" => true, "conformance.farewell" => true })
    host.tick
    host.tell("op" => "unheard-of")
    host.tuples(%w[echo a]).finish

    assert_equal [%w[started tick a closed], [nil, nil, 1, nil], [1]], [host.emitted, host.anchors, host.acked]
  end

  def test_any_ordinary_error_fails_only_its_tuple_with_the_trace
    host = component(<<~RUBY).tuples(%w[ok a], %w[deep b], %w[later c], %w[require d], %w[odd e], %w[ok f]).finish
      def deep = deep
      def process(tuple)
        case tuple[:do]
        when "deep" then deep
        when "later" then raise NotImplementedError, "later"
        when "require" then require "no/such/file"
        when "odd" then raise "caf\\xE9".b
        end
      end
    RUBY

    assert_equal [[0, 5], [1, 2, 3, 4]], [host.acked, host.failed]
    assert_equal(%w[SystemStackError NotImplementedError LoadError RuntimeError], host.errors.map { |e| e[/\w+/] })
    assert_match(/caf\uFFFD\n  at .*component\.rb:\d+/, host.errors.last)
  end

  in_each_codec "a failed emit names the field and leaves its neighbours whole" do |codec|
    host = component(<<~RUBY, codec:).tuples(*Array.new(7) { |index| [index, nil] }).finish
      LOOP = [].tap { |list| list << list }
      BAD = [[["x" * 9000, 2**70]], [{ "at" => Time.now }], [LOOP], "bare", "x", [1, 2], nil]
      def process(tuple)
        emit [{ "before" => [tuple.id] }]
        emit BAD[tuple[:do]]
      ensure
        emit ["after"]
      end
    RUBY

    assert_equal (0..6).flat_map { |id| [{ "before" => [id] }, "after"] }, host.emitted
    assert_equal [(0..6).flat_map { |id| [id, id] }, [*0..6]], [host.anchors, host.failed]
    [/field 'out'.*71 bits/, /field 'out'.*Time is not a value/, /64 deep/, /takes an Array/, /takes an Array/,
     /given 2 values/, /not NilClass/].zip(host.errors) { |pattern, error| assert_match pattern, error }
  end

  def test_bad_options_fail_the_tuple_and_not_the_process
    host = component(<<~RUBY).tuples(*Array.new(4) { |index| [index, nil] }).finish
      BAD = [{ stream: :nowhere }, { task: "4" }, { anchors: [3] }, { need_task_ids: true }]
      def process(tuple) = emit([1], BAD[tuple[:do]])
    RUBY

    assert_empty host.emitted
    [/'nowhere' is not among/, /takes a task id/, /Polybolt::Tuple/, /Storm's dialect/]
      .zip(host.errors) { |pattern, error| assert_match pattern, error }
  end

  def test_a_value_changed_after_emit_is_sent_as_it_was
    host = component(<<~RUBY).tuples([10, nil], [600_000, nil]).finish
      def process(tuple) = ("a".b * tuple[:do]).tap { |bytes| emit [bytes] }.tr!("a", "b")
    RUBY

    assert_equal([10, 600_000], host.emitted.map { |bytes| bytes.count("a") })
  end

  def test_reject_is_marked_and_a_tuple_is_answered_once
    host = component(<<~RUBY).tuples(%w[raise a], %w[call b], %w[fail c], %w[ack d], %w[none e]).finish
      def process(tuple)
        raise Polybolt::Reject, "no price" if tuple[:do] == "raise"
        reject tuple, "no name" if tuple[:do] == "call"
        fail_tuple tuple, "busy" if tuple[:do] == "fail"
        2.times { ack tuple } if tuple[:do] == "ack"
      end
    RUBY

    assert_equal([["no price", true], ["no name", true], ["busy", nil]],
                 host.all("fails").map { |failure| failure.values_at("error", "reject") })
    assert_equal [3, 4], host.acked.sort
  end

  def test_fatal_stops_the_run_and_leaves_its_tuple_unanswered
    host = subject.tuples(%w[echo a], %w[fatal expired], %w[echo b])

    assert_equal [1, "expired", [0], []], [host.status.exitstatus, host.last("fatal"), host.acked, host.failed]
  end

  def test_an_exit_in_a_handler_shows_which_tuple_was_in_hand
    host = component("def process(tuple) = tuple[:do] && exit(3)").tuples([nil, nil], [true, nil], [nil, nil])

    assert_equal [3, [0], 2, 1], [host.status.exitstatus, host.acked, host.last("read"), host.handled]
  end

  def test_manual_acks_may_come_after_the_handler
    host = subject("manual").tuples(["keep", 0], ["keep", 0]).wait_until { |it| it.handled == 2 }

    assert_empty host.acked
    host.tuples(["release", 0], ["keep", 0], ["drop", 0]).finish

    assert_equal [[2], [[0, 1, 2]], [0, 1, 2], [3, 4]], [host.emitted, host.anchors, host.acked, host.failed]
  end

  in_each_codec "logs metrics and extensions reach the host" do |codec|
    host = subject(codec:).tuples(%w[log slow], ["extend", 1100], ["metrics", 3], ["metrics", 4]).finish
    metrics = host.all("metrics").group_by { |metric| metric.values_at("name", "kind") }

    assert_equal [[{ "level" => "warn", "text" => "slow" }], 1100], [host.all("logs"), host.last("extend_ms")]
    assert_equal(7, metrics[%w[seen counter]].sum { |metric| metric["value"] })
    assert_equal 4, metrics[%w[level gauge]].last["value"]
    assert_equal([3, 4], metrics[%w[size histogram]].flat_map { |metric| metric["values"] })
  end

  def test_a_tick_that_raises_is_logged
    host = component("def tick = raise('broken'); def process(_) = nil").tap(&:tick).tuples([1, 2]).finish

    assert_match(/tick raised RuntimeError: broken/, host.all("logs").first["text"])
    assert_equal [1], host.acked
  end
end

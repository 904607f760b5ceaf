# frozen_string_literal: true

require "minitest/autorun"
require "polybolt/testing"
require "tmpdir"
%w[hashtags mentions count trends].each { |name| require_relative name }

class TrendingTest < Minitest::Test
  include Polybolt::Testing

  HOUR = 3_600_000
  ONE_MENTION = 12 * (1 - Math.exp(-5.0 / 60))

  def setup
    @folder = Dir.mktmpdir
    @path = "#{@folder}/trends.db"
  end

  def teardown = FileUtils.remove_entry(@folder)

  def rows(sql)
    database = SQLite3::Database.new(@path)
    database.execute(sql)
  ensure
    database.close
  end

  def harness(state, **options)
    stored = -> { %w[commits mentions trends].map { |table| rows("SELECT * FROM #{table}") } }
    StateHarness.new(state.new, conf: { database: @path }, stored:, **options)
  end

  # The watermark at which the steps before this one are final.
  def opening(step) = (step * Steps::MILLISECONDS) + Steps::GRACE_MILLISECONDS

  def rates = rows("SELECT tag, rate FROM trends").to_h
  def mention(user, time) = { user:, tag: "a", ts: time }

  def test_hashtags_are_found_once_and_in_lower_case
    text = "#Ruby, #ruby! #CAFÉ #cafe\u0301 #1 a#b example.org/#part &#x27; #2nd_try"

    assert_equal %w[ruby café 2nd_try], Polybolt::Testing.feed(Hashtags.new, { user: "u", text:, ts: 1 })
                                                         .emitted.transpose[1]
  end

  def test_a_bad_tweet_is_rejected
    tweets = [[nil, "#a", 1], ["u", 5, 1], ["u", "#a", "noon"], ["u", "#a", -1]]
    result = Polybolt::Testing.feed(Hashtags.new, *tweets.map { |values| %i[user text ts].zip(values).to_h })

    assert_equal [true] * 4, result.failures.map(&:rejected)
  end

  def test_a_users_earliest_mention_of_each_hour_counts_once_its_step_is_final
    mentions = harness(Mentions).feed(mention("u", 11_000), mention("v", 12_000)).commit_twice(watermark: opening(1))

    assert_empty mentions.emitted
    mentions.feed(mention("u", 6000)).commit_twice(watermark: opening(3))
    mentions.feed(mention("u", HOUR - 1), mention("u", HOUR)).commit_twice(watermark: 3 * HOUR)

    assert_equal [["a", 1], ["a", 2], ["a", 720]], mentions.emitted
    mentions.commit.replay(2)

    assert_empty rows("SELECT * FROM mentions")
  end

  def test_a_mention_in_a_final_step_is_counted_as_late
    mentions = harness(Mentions).commit(watermark: opening(2)).feed(mention("u", 9999), mention("v", 10_000))

    assert_equal [["a", 2]], mentions.commit_twice(watermark: HOUR).emitted
    assert_equal({ "late_mentions" => 1 }, mentions.counters)
  end

  def test_a_batch_is_counted_by_tag_and_step
    counts = AggregatorHarness.new(Count.new).feed(*[1, 2, 1].map { |step| { tag: "a", step: } }).complete

    assert_equal [["a", 1, 2], ["a", 2, 1]], counts.emitted
  end

  def test_an_average_rises_decays_and_is_deleted
    trends = harness(Trends).feed({ tag: "a", step: 3, count: 1 }, { tag: "a", step: 3, count: 2 })
    trends.commit_twice(watermark: opening(4))

    assert_in_delta 3 * ONE_MENTION, rates["a"], 1e-12
    trends.commit_twice(watermark: opening(4 + 12)).replay(1)

    assert_in_delta 3 * ONE_MENTION / Math::E, rates["a"], 1e-12
    trends.commit(watermark: HOUR)

    assert_empty rates
  end

  def test_a_backlog_gives_the_very_rates_that_live_tweets_do
    counts = [0, 1, 7, 90, 91, 130].map { |step| { tag: "a", step:, count: 1 + (step % 3) } }
    live = harness(Trends, shard: 0)
    140.times do |step|
      live.feed(*counts.select { |count| count[:step] == step }).commit(watermark: opening(step + 1))
    end
    harness(Trends, shard: 1).feed(*counts.reverse).commit(watermark: opening(140))

    assert_equal [[2]], rows("SELECT count(*) FROM trends GROUP BY rate")
  end

  def test_a_store_with_another_history_stops_the_run
    trends = harness(Trends).commit.commit

    assert_match(/delete that file/, assert_raises(Polybolt::Fatal) { harness(Trends, journal_id: "b").commit }.message)
    File.delete(@path)

    assert_match(/ends at batch 0/, assert_raises(Polybolt::Fatal) { trends.restart.commit }.message)
    rows("PRAGMA user_version = 2")

    assert_match(/has version 2/, assert_raises(Polybolt::Fatal) { trends.commit }.message)
  end

  def test_a_commit_that_is_cut_short_leaves_nothing
    store = Store.new(@path, "trends")
    batch = Polybolt::Batch.new(1, 1, 0, 0, "j", 0)
    assert_raises(Interrupt) do
      store.once(batch) { store.run("INSERT INTO trends VALUES (0, 'a', 1, 1, 1)").then { raise Interrupt } }
    end

    assert_empty rates
  end
end

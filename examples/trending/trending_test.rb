# frozen_string_literal: true

require "minitest/autorun"
require "polybolt/testing"
%w[hashtags mentions trends chart].each { |name| require_relative name }

class TrendingTest < Minitest::Test
  include Polybolt::Testing

  MINUTE = 60_000
  HOUR = 60 * MINUTE
  ONE_MENTION = 12 * (1 - Math.exp(-5.0 / 60))

  def trends(counts)
    counts.each_with_object(KeyedHarness.new(Trends.new, key: :tag, order: :time)) do |(start, mentions), harness|
      harness.at(start + 4999).feed(tag: "a", window_start: start, window_end: start + 5000, mentions:)
    end
  end

  def test_hashtags_are_found_once_and_in_lower_case
    text = "#Ruby, #ruby! #CAFÉ #cafe\u0301 #1 a#b example.org/#part &#x27; #2nd_try"

    assert_equal %w[ruby café 2nd_try], Polybolt::Testing.feed(Hashtags.new, { user: "u", text: }).emitted.map(&:last)
  end

  def test_a_bad_tweet_is_rejected
    result = Polybolt::Testing.feed(Hashtags.new, { user: nil, text: "#a" }, { user: "u", text: 5 })

    assert_equal [true, true], result.failures.map(&:rejected)
  end

  def test_a_users_earliest_mention_of_each_hour_counts
    mentions = KeyedHarness.new(Mentions.new, key: %i[user tag], order: :time, ttl: 3600)
    { 11_000 => "u", 12_000 => "v", 6000 => "u", HOUR - 1 => "u", HOUR => "u" }.each do |time, user|
      mentions.at(time).feed(user:, tag: "a")
    end

    assert_equal [6000, 12_000, HOUR], mentions.advance_watermark(3 * HOUR).emits.map(&:time)
    assert_empty mentions.keys
  end

  def test_an_average_rises_and_decays
    first, second = trends(55_000 => 3, 115_000 => 1).advance_watermark(2 * MINUTE).emitted.map(&:last)

    assert_in_delta 3 * ONE_MENTION, first, 1e-12
    assert_in_delta (first / Math::E) + ONE_MENTION, second, 1e-12
  end

  def test_a_stale_tag_is_forgotten
    harness = trends(55_000 => 1).advance_watermark(HOUR)

    assert_equal (1..5).map { |minutes| (minutes * MINUTE) - 1 }, harness.emits.map(&:time)
    assert_empty harness.keys
  end

  def test_a_chart_is_one_line
    top = { window_end: MINUTE, tags: [{ tag: "a", rate: 2.26 }, { tag: "b", rate: 1.0 }] }

    assert_equal [["1970-01-01 00:01", "#a 2.3, #b 1.0"]], Polybolt::Testing.feed(Chart.new, top).emitted
  end
end

# frozen_string_literal: true

require "minitest/autorun"
require "polybolt/testing"
require "socket"
require_relative "lookup"

class LookupTest < Minitest::Test
  NOW = Time.utc(2026)
  ORIGIN = { topic: "events", partition: 1, offset: 7, headers: { trace: "\xff".b } }.freeze
  EVENT = { "kind" => "order", "customer" => "a/b é" }.freeze

  def setup
    @server = TCPServer.new("127.0.0.1", 0)
    conf = { service: "http://127.0.0.1:#{@server.addr[1]}", topics: { order: "orders" } }
    @harness = Polybolt::Testing::BoltHarness.new(Lookup.new, conf:, now: NOW)
  end

  def teardown = @server.close

  # On a new thread, which has no connection yet.
  def feed(event) = Thread.new { @harness.feed_from(:events, { key: "k", value: event }, origin: ORIGIN) }

  # Returns the request that was answered.
  def answer(status, *headers, body: "")
    bolt = feed(EVENT)
    client = @server.accept
    client.gets("\r\n\r\n").tap do
      client.write(["HTTP/1.1 #{status}", *headers, "Content-Length: #{body.bytesize}", "", body].join("\r\n"))
      client.close
      bolt.join
    end
  end

  def test_an_event_gets_its_customer_its_topic_and_its_own_headers
    request = answer(200, body: '{"tier": "gold"}')

    assert_match %r{\AGET /customers/a%2Fb%20%C3%A9 .*X-Request-Id: events/1/7}m, request
    assert_equal [["orders", "k", EVENT.merge("customer" => { "tier" => "gold" }), { "trace" => "\xff".b }]],
                 @harness.emitted
  end

  def test_retry_after_is_seconds_or_a_date_or_else_one_second
    ["30", (NOW + 90).httpdate, (NOW - 5).httpdate, "soon"].each { |text| answer(429, "Retry-After: #{text}") }
    answer(429)

    assert_equal [30, 90, 0, 1, 1], @harness.failures.map(&:retry_after)
  end

  def test_an_outage_costs_no_attempt_but_an_error_does
    answer(500)
    @server.close
    feed(EVENT).join

    assert_equal [nil, 1], @harness.failures.map(&:retry_after)
    assert_empty @harness.failures.select(&:rejected)
  end

  def test_a_bad_event_or_an_unknown_customer_is_rejected
    answer(404)
    [nil, [], EVENT.merge("customer" => 5), EVENT.merge("customer" => ".."), EVENT.merge("kind" => "other")]
      .each { |event| feed(event).join }

    assert_equal [true] * 6, @harness.failures.map(&:rejected)
  end
end

# frozen_string_literal: true

require "net/http"
require_relative "helper"

# Which errors are transient. The conformance cases cover the wire.
class TransientTest < Minitest::Test
  include Polybolt::Testing

  class Busy < StandardError; end

  class Calls < Polybolt::Bolt
    def initialize(&call)
      super()
      @call = call
    end

    def process(tuple) = instance_exec(tuple, &@call)
  end

  def failure(kind = Calls, &) = Polybolt::Testing.feed(kind.new(&), { a: 1 }).failures.fetch(0)

  def named(name, message = "") = Class.new(StandardError) { define_singleton_method(:name) { name } }.new(message)

  def server_that_hangs_up_once
    TCPServer.new("127.0.0.1", 0).tap do |server|
      Thread.new { server.accept.tap { |peer| peer.gets("\r\n\r\n") }.close }
    end
  end

  def test_a_real_client_whose_server_hangs_up_is_silent_or_refuses
    server = server_that_hangs_up_once
    client = Net::HTTP.new("127.0.0.1", server.addr[1], nil).tap { |http| http.max_retries = 0 }
    closed = failure { client.get("/") }
    client.read_timeout = 0.001
    silent = failure { client.get("/") }
    server.close
    failures = [closed, silent, failure { client.get("/") }]

    assert_equal(%w[EOFError Net::ReadTimeout Errno::ECONNREFUSED], failures.map { |each| each.error[/\S+(?=: )/] })
    assert failures.all?(&:transient)
  end

  def test_an_outage_is_transient
    names = %w[PG::ConnectionBad PG::AdminShutdown Mysql2::Error::ConnectionError Redis::BaseConnectionError
               Faraday::ConnectionFailed Sequel::DatabaseDisconnectError Seahorse::Client::NetworkingError]
    errors = [SocketError.new, Errno::EHOSTUNREACH.new, named("Mysql2::Error", "MySQL client is not connected")]
    errors += names.map { |name| named(name) }

    errors.each { |error| assert failure { raise error }.transient, error.class.name }
  end

  def test_a_fault_of_the_record_or_the_program_is_not
    errors = [Errno::ENOENT.new, EOFError.new, RuntimeError.new("connection refused"), named("Regexp::TimeoutError"),
              named("PG::UniqueViolation"), named("Mysql2::Error", "Unknown column")]

    errors.each { |error| refute failure { raise error }.transient, error.class.name }
  end

  def test_a_cause_counts_and_so_does_one_of_several
    several = Class.new(StandardError) { def errors = [self, KeyError.new, Errno::ECONNRESET.new] }

    assert failure { raise KeyError, "no user", cause: Timeout::Error.new }.transient
    assert failure { raise several }.transient
  end

  def test_retry_on_is_inherited_and_a_rejection_wins
    parent = Class.new(Calls) { retry_on Busy }
    child = Class.new(parent) { retry_on KeyError, Polybolt::Error }

    [Busy, KeyError].each { |kind| assert failure(child) { |tuple| fail_tuple tuple, kind.new }.transient }
    refute failure(parent) { raise KeyError }.transient
    refute failure(child) { raise Polybolt::Reject, "bad", cause: Busy.new }.transient
    refute failure(child) { |tuple| reject tuple, Busy.new }.transient
  end

  def test_a_state_has_retry_on
    state = Class.new(Polybolt::State) do
      retry_on Busy
      def update(_tuples) = raise(Busy)
    end
    harness = StateHarness.new(state.new)

    assert_raises(Busy) { harness.commit }
    assert_equal [true], harness.failures.map(&:transient)
  end

  def test_retry_on_takes_only_exception_classes
    [503, String, nil].each { |wrong| assert_raises(ArgumentError) { Class.new(Calls) { retry_on wrong } } }
  end
end

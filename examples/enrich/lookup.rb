# frozen_string_literal: true

require "erb"
require "json"
require "net/http"
require "polybolt"
require "time"

# Adds its customer to each event, from an HTTP service, and names the topic that the event goes to.
class Lookup < Polybolt::Bolt
  TIMEOUT_SECONDS = 10
  USUAL_DELAY_SECONDS = 1

  def prepare
    @service = URI(conf["service"])
  end

  def process(tuple)
    event = tuple[:value]
    topic = topic_for(event)
    origin = tuple.origin
    customer = customer(event["customer"], "#{origin.topic}/#{origin.partition}/#{origin.offset}")
    emit [topic, tuple[:key], event.merge("customer" => customer), origin.headers]
  end

  private

  # The topics are listed, so that a record cannot name just any.
  def topic_for(event)
    unless event.is_a?(Hash) && event["customer"].is_a?(String) && event["customer"].match?(/[[:alnum:]]/)
      raise Polybolt::Reject, "an event needs `customer`, as text"
    end

    conf["topics"].fetch(event["kind"]) { raise Polybolt::Reject, "`kind` is not one of #{conf["topics"].keys}" }
  end

  def customer(id, request_id)
    case (response = connection.get("/customers/#{ERB::Util.url_encode(id)}", "X-Request-Id" => request_id))
    when Net::HTTPOK then JSON.parse(response.body)
    when Net::HTTPTooManyRequests then raise Polybolt::Retry.new("the service is busy", after: delay(response))
    when Net::HTTPNotFound then raise Polybolt::Reject, "there is no such customer"
    else raise "the service answered #{response.code}"
    end
  rescue Errno::ECONNREFUSED
    # An outage is not the record's fault, so it costs no attempt.
    logger.warn("nothing answers at #{@service.host}:#{@service.port}; is the service running?")
    raise Polybolt::Retry.new("the service is down", after: USUAL_DELAY_SECONDS)
  end

  # Retry-After is a number of seconds, or a date.
  def delay(response)
    text = response["Retry-After"].to_s
    text.match?(/\A\d+\z/) ? text.to_i : Time.httpdate(text) - now
  rescue ArgumentError
    USUAL_DELAY_SECONDS
  end

  # One for each handler thread. Net::HTTP's own retry is off, since the rate limit would not count it.
  def connection
    Thread.current[:connection] ||= Net::HTTP.start(
      @service.hostname, @service.port,
      use_ssl: @service.scheme == "https", max_retries: 0, open_timeout: TIMEOUT_SECONDS, read_timeout: TIMEOUT_SECONDS
    )
  end
end

Lookup.run if $PROGRAM_NAME == __FILE__

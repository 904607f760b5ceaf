# frozen_string_literal: true

require_relative "clock"
require_relative "streams"

module Polybolt
  # What the host's handshake says about this task.
  class Setup
    MAX_FRAME_BYTES = 64 * 1024 * 1024

    attr_reader :conf, :context, :offer, :streams, :clock

    def initialize(conf, context, clock: Clock)
      @conf = conf
      @context = context
      @clock = clock
      @offer = context["polybolt"] || {}
      @streams = Streams.new(context["stream->outputfields"])
    end

    # The codec and the checks of emits take decimals from now on.
    def agree_on_decimals(codec)
      codec.agree_on_decimals
      @decimals = true
      @streams = Streams.new(context["stream->outputfields"], decimals: true)
    end

    def decimals? = @decimals == true
    def concurrency = offer["concurrency"] || 1
    def max_frame_bytes = offer["max_frame_bytes"] || MAX_FRAME_BYTES
    def host_can_retry? = offer["retry"] == true
    def exactly_once? = offer["exactly_once"] == true
    def batch_size = offer.dig("batch", "size")
    def batch_age = offer.dig("batch", "age_ms")&.fdiv(1000)

    def input_fields(source, stream)
      (offer["inputs"] || context["source->stream->fields"])&.dig(source, stream) || []
    end
  end
end

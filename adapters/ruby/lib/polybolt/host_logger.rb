# frozen_string_literal: true

require "logger"
require_relative "text"

module Polybolt
  # A Logger that hands each line to a block. The host adds the time and the task's name.
  class HostLogger < Logger
    LEVELS = { DEBUG => "debug", INFO => "info", WARN => "warn" }.freeze

    def initialize(&sink)
      super(nil, level: INFO)
      @sink = sink
    end

    def add(severity, message = nil, name = nil)
      severity ||= UNKNOWN
      return true if severity < level

      if message.nil?
        message, name = block_given? ? [yield, name] : [name, nil]
      end
      @sink.call(LEVELS.fetch(severity, "error"), line(severity, name || progname, message))
      true
    end
    alias log add

    def <<(text)
      @sink.call("info", text.to_s.chomp)
    end

    private

    def line(severity, name, message)
      return formatter.call(format_severity(severity), Time.now, name, message).to_s.chomp if formatter

      text = case message
             when String then message
             when Exception then Text.trace(message)
             else message.inspect
             end
      name ? "#{name}: #{text}" : text
    end
  end
end

# frozen_string_literal: true

module Polybolt
  # The real time. The test harness has a stand-in.
  module Clock
    def self.seconds = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    def self.now = Time.now

    # @param time [Integer, Time] an Integer is epoch milliseconds already
    def self.milliseconds(time)
      time = (time.to_r * 1000).floor if time.is_a?(Time)
      return time if time.is_a?(Integer) && time.bit_length < 64

      raise ArgumentError, "a time is a Time, or an Integer of epoch milliseconds, not #{time.inspect}"
    end
  end
end

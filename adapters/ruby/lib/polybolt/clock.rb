# frozen_string_literal: true

module Polybolt
  # The real time. The test harness has a stand-in.
  module Clock
    def self.seconds = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    def self.now = Time.now
  end
end

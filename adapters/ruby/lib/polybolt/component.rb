# frozen_string_literal: true

require_relative "session"

module Polybolt
  # What bolts and spouts have in common. A subclass may have its own `initialize`, with no `super`.
  class Component
    # Makes the component with these arguments, and runs it.
    def self.run(...)
      Stdio.claim
      new(...).run
    end

    # Serves the host on standard input and output, and returns when the input ends.
    def run = Session.run(self)

    # Hook: runs once, before any input. It may take `(conf, context)` or nothing.
    def prepare(_conf = nil, _context = nil); end

    # Hook: runs once, after all input. It may emit.
    def close; end

    # @return [Hash{String => Object}] the topology's `config`, with this component's over it
    def conf = polybolt_runner.setup.conf

    # @return [Hash{String => Object}] Storm's description of the topology
    def context = polybolt_runner.setup.context

    # @return [String] this component's name in the topology
    def component_id = context["componentid"] || context.dig("task->component", task_id.to_s)

    # @return [Integer]
    def task_id = context["taskid"]

    # @return [Time] the time, which the test harness controls
    def now = polybolt_runner.setup.clock.now

    # @return [Logger] a logger whose lines go to the host's log; its level starts at info
    def logger
      @polybolt_logger ||= HostLogger.new do |level, text| # rubocop:disable Naming/MemoizedInstanceVariableName
        @polybolt_runner ? @polybolt_runner.link.log(level, text) : Kernel.warn(text)
      end
    end

    # Adds to a counter.
    def counter(name, amount = 1) = polybolt_runner.measure("counter", name, amount)

    # Sets a gauge.
    def gauge(name, value) = polybolt_runner.measure("gauge", name, value)

    # Adds a value to a histogram.
    def histogram(name, value) = polybolt_runner.measure("histogram", name, value)

    # Holds off the host's timeouts for that long. Call it before a slow step.
    def extend_timeout(seconds) = polybolt_runner.extend_timeout(seconds)

    # Shows no state: Ruby puts this in error messages, and `conf` may hold secrets.
    def inspect = "#<#{self.class}>"

    # @api private
    def polybolt_attach(runner)
      @polybolt_runner = runner
      @polybolt_emitter = runner.emitter
    end

    private

    def polybolt_runner
      @polybolt_runner or
        raise Error, "#{self.class} is not running: use `prepare` in place of `initialize`, and a harness in tests"
    end
  end
end

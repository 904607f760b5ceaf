# frozen_string_literal: true

module Polybolt
  # The thread that sends output when the main loop will not: in a slow handler, or while it waits for input.
  # It keeps the clock out of the tuple loop, and sleeps for good in an idle process.
  #
  # Every method but `start` is called with the lock held.
  class Courier
    NAME = "polybolt-courier"
    INTERVAL = 0.05

    # The least time between rounds, so that many threads' results share one write.
    PAUSE = 0.001

    # @yield sends what is waiting; the lock is not held
    def initialize(lock, &send)
      @lock = lock
      @send = send
      @bell = ConditionVariable.new
      @waiting = @stirred = @rung = @parked = false
    end

    def start
      main = Thread.current
      thread = Thread.new do
        loop do
          @send.call if @lock.synchronize { wait_for_round }
          sleep PAUSE
        end
      rescue Exception => e # rubocop:disable Lint/RescueException -- a process that cannot report must not go on
        main.raise(e)
      end
      thread.name = NAME
    end

    # Whether the main loop is waiting for input.
    def waiting? = @waiting

    # The main loop is about to send everything, and wait for input.
    def rest
      @waiting = true
      @rung = false
    end

    # The main loop has input again.
    def resume
      @waiting = false
      @stirred = true
      @bell.signal if @parked
    end

    # Asks for a round now.
    def ring
      @bell.signal unless @rung
      @rung = true
    end

    private

    # @return [Boolean] whether there may be something to send
    def wait_for_round
      park if @waiting && !@stirred && !@rung
      @stirred = false
      @bell.wait(@lock, INTERVAL) unless @rung
      (@rung || !@waiting).tap { @rung = false }
    end

    def park
      @parked = true
      @bell.wait(@lock)
      @parked = false
    end
  end
end

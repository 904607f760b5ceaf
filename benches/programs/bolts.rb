# frozen_string_literal: true

# Bolts on polybolt's Ruby adapter: `ruby bolts.rb Relay`. The logic is that of logic.py.

require "polybolt"

# What the logic needs to report its progress.
module Report
  def self.own_file(suffix)
    File.new(File.join(ENV.fetch("BENCH_MARKS"), "#{Process.pid}.#{suffix}"), "a").tap { |file| file.sync = true }
  end

  def self.nanoseconds = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
end

# A count and a checksum, which a timer appends to a file.
class Tally
  MARK_SECONDS = 0.02

  def initialize
    @count = @checksum = 0
    @counts = Hash.new(0)
    @marked = [0, 0]
    @lock = Mutex.new
    @file = Report.own_file("marks")
    Thread.new { loop { mark if sleep(MARK_SECONDS) } }
  end

  def relay(value)
    @checksum += value.bytesize + value.getbyte(-1)
    @count += 1
    value
  end

  def purchase(user, amount)
    @checksum += user + amount
    @count += 1
  end

  def word(word)
    @checksum += (@counts[word] += 1) * word.bytesize
    @count += 1
  end

  def mark
    @lock.synchronize do
      totals = [@count, @checksum]
      @file.write("#{Report.nanoseconds} #{totals.join(" ")}\n") unless totals == @marked
      @marked = totals
    end
  end
end

# A bolt with a tally.
class Tallying < Polybolt::Bolt
  def prepare = @tally = Tally.new

  def close = @tally.mark
end

# Passes each record on.
class Relay < Tallying
  def process(tuple) = emit([@tally.relay(tuple[:value])])
end

# The host has parsed the record, filtered it and picked these fields.
class Filter < Tallying
  def process(tuple)
    user, amount = tuple.values
    @tally.purchase(user, amount)
    emit [user, amount]
  end
end

# Emits a sentence's words.
class Split < Polybolt::Bolt
  def process(tuple) = tuple[:value].split.each { |word| emit [word] }
end

# Counts words.
class Count < Tallying
  def process(tuple) = @tally.word(tuple[:word])
end

# Waits as for a remote call, on many threads at once.
class Wait < Tallying
  def prepare
    super
    @lock = Mutex.new
    @seconds = conf.fetch("wait_ms") / 1000.0
  end

  def process(tuple)
    sleep @seconds
    emit [@lock.synchronize { @tally.relay(tuple[:value]) }]
  end
end

# Notes when each record was due and when it arrived.
class Latency < Polybolt::Bolt
  STAMP_DIGITS = 19
  DELAYS_PER_WRITE = 500

  def prepare
    @file = Report.own_file("delays")
    @lines = []
  end

  def process(tuple)
    value = tuple[:value]
    @lines << "#{value[0, STAMP_DIGITS]} #{Report.nanoseconds}\n"
    @file.write(@lines.shift(DELAYS_PER_WRITE).join) if @lines.size == DELAYS_PER_WRITE
    emit [value]
  end
end

Object.const_get(ARGV.fetch(0)).run

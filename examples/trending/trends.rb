# frozen_string_literal: true

require_relative "store"

# Keeps each tag's mentions a minute, as an exponentially weighted moving average over 5-second steps.
class Trends < Polybolt::State
  # What is left of the average after one step; about a third is left after a minute.
  DECAY = Math.exp(-1.0 / Steps::PER_MINUTE)
  STALE_RATE = 0.01

  # The average as it stood after a tag's last step with mentions. Each later value is worked out from that one,
  # so that not even its rounding depends on where the batches were cut.
  Average = Struct.new(:step, :rate) do
    def after(later)
      decayed = rate * (DECAY**(later - step))
      decayed < STALE_RATE ? 0.0 : decayed
    end

    def with(later, count) = Average.new(later, (after(later - 1) * DECAY) + (count * Steps::PER_MINUTE * (1 - DECAY)))
  end
  UNSEEN = Average.new(-1, 0.0).freeze

  def prepare
    @store = Store.new(conf["database"], "trends")
  end

  # Several tasks of `count` may each have a part of one step.
  def update(tuples)
    @counts = Hash.new(0)
    tuples.each { |tuple| @counts[[tuple[:step], tuple[:tag]]] += tuple[:count] }
  end

  # `mentions` lets only final steps through, so each comes whole, and in one batch.
  def commit(batch)
    @store.once(batch) do |was_open|
      first_open = Steps.first_open(batch)
      save(folded, first_open - 1) if first_open > was_open
    end
  end

  def close = @store.close

  private

  def folded
    rows = @store.run("SELECT tag, last_step, last_rate FROM trends WHERE shard = ?", shard)
    averages = rows.to_h { |tag, step, rate| [tag, Average.new(step, rate)] }
    @counts.sort.each { |(step, tag), count| averages[tag] = averages.fetch(tag, UNSEEN).with(step, count) }
    averages
  end

  def save(averages, step)
    averages.each do |tag, average|
      rate = average.after(step)
      next @store.run("DELETE FROM trends WHERE shard = ? AND tag = ?", shard, tag) if rate.zero?

      @store.run("REPLACE INTO trends VALUES (?, ?, ?, ?, ?)", shard, tag, rate, average.step, average.rate)
    end
  end
end

Trends.run if $PROGRAM_NAME == __FILE__

# frozen_string_literal: true

require_relative "store"

# Lets a user count once for each tag and hour, however often they repeat it.
#
# The mention that counts is the earliest, not the first to arrive. So it waits until its step is final.
class Mentions < Polybolt::State
  KEEP_EARLIEST = <<~SQL
    INSERT INTO mentions VALUES (?, ?, ?, ?, ?, NULL)
    ON CONFLICT (shard, hour, user, tag) DO UPDATE SET step = min(step, excluded.step)
  SQL

  def prepare
    @store = Store.new(conf["database"], "mentions")
  end

  def update(tuples)
    @mentions = tuples.map { |tuple| [tuple[:user], tuple[:tag], Steps.of(tuple[:ts])] }
  end

  # What a commit emits is marked with its txid, so that a repeat finds the same rows.
  def commit(batch)
    @store.once(batch) do |was_open|
      add(was_open)
      # Rows that the last commit emitted may go too: once this one has begun, that one is never repeated.
      @store.run("DELETE FROM mentions WHERE shard = ? AND hour < ?", shard, was_open / Steps::PER_HOUR)
      @store.run("UPDATE mentions SET emitted_in = ? WHERE shard = ? AND emitted_in IS NULL AND step < ?",
                 batch.txid, shard, Steps.first_open(batch))
    end
    @store.run("SELECT tag, step FROM mentions WHERE shard = ? AND emitted_in = ? ORDER BY step, tag",
               shard, batch.txid).each { |values| emit values }
  end

  def close = @store.close

  private

  def add(was_open)
    late, timely = @mentions.partition { |_user, _tag, step| step < was_open }
    counter :late_mentions, late.size if late.any?
    timely.each { |user, tag, step| @store.run(KEEP_EARLIEST, shard, step / Steps::PER_HOUR, user, tag, step) }
  end
end

Mentions.run if $PROGRAM_NAME == __FILE__

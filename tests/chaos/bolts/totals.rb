# frozen_string_literal: true

require "polybolt"
require "sqlite3"

# A state that keeps a count and a sum for each key in SQLite, and passes its numbers on.
class Totals < Polybolt::State
  ADD = "INSERT INTO totals VALUES (?, 1, ?) " \
        "ON CONFLICT DO UPDATE SET count = count + 1, sum = sum + excluded.sum"

  def prepare
    @db = SQLite3::Database.new(conf["database"])
    @db.busy_timeout = 60_000
    @db.execute("PRAGMA synchronous = OFF")
  end

  def update(tuples)
    @rows = tuples.map { |tuple| [tuple[:key], tuple[:n]] }
  end

  def commit(batch)
    @db.transaction(:immediate) { store(batch) if new?(batch) }
    @rows.each { |_, number| emit [number] }
  end

  def close = @db.close

  private

  def new?(batch)
    id, txid = @db.get_first_row("SELECT journal_id, txid FROM shards WHERE shard = ?", batch.shard)
    batch.new?(id, txid)
  end

  def store(batch)
    @db.prepare(ADD) { |add| @rows.each { |row| add.execute(row) } }
    @db.execute("REPLACE INTO shards VALUES (?, ?, ?)", [batch.shard, batch.journal_id, batch.txid])
  end
end

Totals.run

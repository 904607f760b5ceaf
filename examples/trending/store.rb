# frozen_string_literal: true

require "polybolt"
require "sqlite3"
require_relative "steps"

# One state's connection to the SQLite file that all shards of both states share.
class Store
  VERSION = 1
  LOCK_WAIT_MILLISECONDS = 20_000
  SCHEMA = <<~SQL.freeze
    CREATE TABLE commits (
      state TEXT, shard INTEGER, journal_id TEXT NOT NULL, txid INTEGER NOT NULL, first_open INTEGER NOT NULL,
      PRIMARY KEY (state, shard));
    CREATE TABLE mentions (
      shard INTEGER, hour INTEGER, user TEXT, tag TEXT, step INTEGER NOT NULL, emitted_in INTEGER,
      PRIMARY KEY (shard, hour, user, tag));
    CREATE INDEX mentions_by_commit ON mentions (shard, emitted_in, step);
    CREATE TABLE trends (
      shard INTEGER, tag TEXT, rate REAL NOT NULL, last_step INTEGER NOT NULL, last_rate REAL NOT NULL,
      PRIMARY KEY (shard, tag));
    PRAGMA user_version = #{VERSION};
  SQL

  def initialize(path, state)
    @path = File.expand_path(path)
    @state = state
    @database = SQLite3::Database.new(@path)
    @database.busy_timeout = LOCK_WAIT_MILLISECONDS
    transaction { create_tables }
  rescue SQLite3::CantOpenException, SQLite3::NotADatabaseException => e
    raise Polybolt::Fatal, "cannot use #{@path}: #{e.message}"
  end

  def run(sql, *values) = @database.execute(sql, values)
  def close = @database.close

  # Runs the block and stores the txid in one transaction, unless the shard has this batch already.
  # The txid is read under the write lock, so a replaced host cannot slip an old commit in.
  #
  # @yieldparam was_open [Integer] the first step that was still open before this batch
  def once(batch)
    transaction do
      journal_id, txid, was_open = run("SELECT journal_id, txid, first_open FROM commits WHERE state = ? AND shard = ?",
                                       @state, batch.shard).first
      check_history(batch, journal_id, txid || 0)
      next unless batch.new?(journal_id, txid)

      yield was_open || 0
      run("REPLACE INTO commits VALUES (?, ?, ?, ?, ?)",
          @state, batch.shard, batch.journal_id, batch.txid, Steps.first_open(batch))
    end
  end

  private

  # IMMEDIATE takes the write lock at once, and waits for it; a lock that is upgraded later fails instead.
  # The gem's own `transaction` would commit half the work at an exception that is no StandardError.
  def transaction
    run("BEGIN IMMEDIATE")
    yield
    run("COMMIT")
  ensure
    run("ROLLBACK") if @database.transaction_active?
  end

  def create_tables
    case (version = @database.user_version)
    when 0 then @database.execute_batch(SCHEMA)
    when VERSION then nil
    else raise Polybolt::Fatal, "#{@path} has version #{version}, and this program knows only #{VERSION}"
    end
  end

  # Stricter than `new?`: steps that an earlier --local run closed stay closed, and a commit with no tuples may emit.
  def check_history(batch, journal_id, txid)
    if journal_id && journal_id != batch.journal_id
      raise Polybolt::Fatal, "#{@path} was filled from another journal, as by an earlier run with --local. " \
                             "To start afresh, delete that file"
    end
    return if txid >= batch.txid - 1

    raise Polybolt::Fatal, "#{@path} ends at batch #{txid}, but the journal is at #{batch.txid}. " \
                           "Restore the file, or start afresh under another topology `name`"
  end
end

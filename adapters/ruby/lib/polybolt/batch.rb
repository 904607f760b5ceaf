# frozen_string_literal: true

require_relative "errors"

module Polybolt
  # A batch of `exactly_once`, as one task sees it. A replay differs only in `attempt`.
  #
  # `txid` and `attempt` count from 1. `time` (when it was cut) and `watermark` (the event time that every
  # partition has reached; 0 at first) are epoch milliseconds. `journal_id` is random for each journal.
  # `shard` is nil for an aggregator. `last_written` is the last finished batch that gave the shard tuples, or 0.
  # `durable` says whether the journal outlives the run; with `--local` or file spouts it does not.
  # `final` says that the input has ended for good, and that no batch follows this one.
  Batch = Struct.new(:txid, :attempt, :time, :watermark, :journal_id, :shard, :last_written, :durable, :final) do
    # @api private
    # @yield when {#new?} is called
    def self.from_frame(entries, &on_check)
      entries = { "last_written" => 0, "durable" => true, "final" => false }.merge(entries)
      new(*members.map { |name| entries[name.name] }).tap { |batch| batch.polybolt_on_check = on_check }.freeze
    end

    # @api private
    attr_writer :polybolt_on_check

    alias_method :durable?, :durable
    alias_method :final?, :final

    # Whether a state must apply this batch, given what its shard stored with the last one.
    # Both are nil for an empty store. Read them inside the transaction that writes.
    #
    # @raise [Fatal] if a durable journal shows that the store has lost data, or is another's
    def new?(stored_journal_id, stored_txid)
      @polybolt_on_check&.call
      stored_txid ||= 0
      check_kinds(stored_journal_id, stored_txid)
      foreign = stored_journal_id && stored_journal_id != journal_id
      return foreign || stored_txid < txid unless durable

      refuse_journal(stored_journal_id) if foreign
      refuse_loss(stored_txid) if stored_txid < last_written
      stored_txid < txid
    end

    private

    def check_kinds(id, number)
      return if number.is_a?(Integer) && (id.is_a?(String) || (id.nil? && number.zero?))

      raise Fatal, "new? takes the stored journal id as a String and the stored txid as an Integer, or nil for both, " \
                   "not #{id.class} and #{number.class}"
    end

    def refuse_journal(id)
      refuse_store("belongs to another journal (#{id}, not #{journal_id})", "this journal's store")
    end

    def refuse_loss(stored_txid)
      found = stored_txid.zero? ? "is empty" : "ends at batch #{stored_txid}"
      refuse_store("has lost data: it #{found}, but batch #{last_written} was written to it",
                   "the store that has that batch")
    end

    def refuse_store(fault, right_one)
      raise Fatal, "the store of shard #{shard} #{fault}. " \
                   "Use #{right_one}, or begin again with a new topology `name` and empty stores"
    end
  end
end

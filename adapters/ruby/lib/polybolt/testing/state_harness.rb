# frozen_string_literal: true

require_relative "share_harness"

module Polybolt
  module Testing
    # A repeated commit has changed the store, or emitted something else.
    class NotRepeatable < Error; end

    # Runs one shard of a state on the calling thread.
    class StateHarness < ShareHarness
      # @param stored [#call, nil] returns all that the state has stored, as plain data that `==` can compare
      # @option options [String] :journal_id ("test")
      # @option options [Boolean] :durable (true) false stands for a run with `--local` or file spouts
      # @see Harness#initialize
      def initialize(state, stored: nil, shard: 0, **options)
        @stored = stored
        @commits = {}
        super(state, shard:, **options)
      end

      # Commits what has been fed as one batch, whose time is the fake clock's.
      # @param watermark [Integer, nil] in epoch milliseconds; it stays where it was, unless given
      # @param final [Boolean] whether the input ends with it
      def commit(watermark: nil, final: false)
        run = run_next(watermark, final)
        @commits[run.batch["txid"]] = run
        self
      end

      # {#commit}, then {#replay} of it, as after a crash just before the host noted the commit.
      def commit_twice(watermark: nil, final: false) = commit(watermark:, final:).replay(@commits.size)

      # Runs a commit again in a new instance, and checks that the store stays as it is. The latest commit must also
      # emit what it did the first time. An earlier one stands for a replaced host's, whose emits go nowhere.
      # @raise [NotRepeatable]
      def replay(txid)
        raise ArgumentError, "to repeat a commit, give the harness `stored:`, which reads the store" unless @stored

        run = @commits[txid] or raise ArgumentError, "there is no commit #{txid}: the latest is #{@commits.size}"
        before = Marshal.load(Marshal.dump(@stored.call))
        restart
        again = run_share(run.batch = next_attempt(run.batch), run.frames)
        check_store(txid, before, @stored.call)
        check_emits(txid, run.emits, again) if txid == @commits.size
        self
      end

      # Closes the instance, so that the next commit has only the store to go by.
      def restart = handle("op" => "forget")

      private

      def check_store(txid, before, after)
        return if before == after

        raise NotRepeatable, "repeating commit #{txid} changed the store; write only if batch.new?\n" \
                             "before: #{before.inspect}\nafter:  #{after.inspect}"
      end

      # Unlike `==`, the text tells 1 from 1.0, and takes NaN for itself.
      def check_emits(txid, *both)
        first, again = both.map(&:inspect)
        return if first == again

        raise NotRepeatable, "repeating commit #{txid} emitted something else; store what a commit emits " \
                             "with its txid\nfirst: #{first}\nagain: #{again}"
      end
    end
  end
end

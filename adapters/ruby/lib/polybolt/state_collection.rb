# frozen_string_literal: true

module Polybolt
  # What a key's lists and maps share. The host keeps a row for each entry: a write waits for nothing,
  # and each read asks the host. An entry is copied when it is written, and when it is read.
  class StateCollection
    include Enumerable

    # @api private
    def initialize(state, name)
      @state = state
      @name = name
    end

    # @return [Integer] the number of entries, which are not read for it
    def size = turn.fetch(@name, "size", nil).first
    alias length size

    def empty? = size.zero?

    # Removes every entry.
    def clear
      turn.record(["drop", @name])
      self
    end

    def inspect = "#<#{self.class} #{@name}>"

    private

    def turn = @state.turn

    def each_entry_by_page(&)
      cursor = nil
      begin
        _, entries, cursor = turn.fetch(@name, "page", cursor)
        entries.each(&)
      end while cursor # rubocop:disable Lint/Loop -- `loop` would swallow a StopIteration from the caller's block
      self
    end
  end
end

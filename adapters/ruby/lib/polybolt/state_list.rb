# frozen_string_literal: true

require_relative "state_collection"

module Polybolt
  # A key's list, which may be too large for one value.
  class StateList < StateCollection
    # Adds an entry at the end.
    # @raise [StateError] if it cannot be stored
    def <<(value)
      turn.record(["append", @name, turn.dump(value) { "an entry of the list '#{@name}'" }])
      self
    end

    def append(*values) = values.each { |value| self << value }.then { self }
    alias push append

    # Yields the entries in the order of their appends.
    def each
      return enum_for(:each) { size } unless block_given?

      each_entry_by_page { |_index, value| yield value }
    end
  end
end

# frozen_string_literal: true

require_relative "state_collection"

module Polybolt
  # A key's map, which may be too large for one value. Its keys are values as tuples have them,
  # so `:a` is `"a"`, and they are compared as a grouping's are, so `1.0` is `1`.
  class StateMap < StateCollection
    # @return [Object, nil]
    def [](key) = entry(key)&.last

    # As `Hash#fetch`.
    def fetch(key, *default, &) = [entry(key)].compact.to_h { |_, value| [key, value] }.fetch(key, *default, &)

    # @raise [StateError] if the key or the value cannot be stored
    def []=(key, value)
      turn.record(["put", @name, key_of(key), turn.dump(value) { "an entry of the map '#{@name}'" }])
    end

    def key?(key) = !entry(key).nil?
    alias include? key?
    alias member? key?

    # Removes an entry, if there is one. It is not read, so this returns nil.
    def delete(key)
      turn.record(["remove", @name, key_of(key)])
      nil
    end

    # Yields `[key, value]` in a fixed order, in which whole numbers from 0 up are rising.
    def each(&)
      return enum_for(:each) { size } unless block_given?

      each_entry_by_page(&)
    end

    def keys = map(&:first)
    def values = map(&:last)

    private

    def entry(key) = turn.fetch(@name, "get", key_of(key))[1].first
    def key_of(key) = turn.dump_key(key) { "a key of the map '#{@name}'" }
  end
end

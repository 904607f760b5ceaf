# frozen_string_literal: true

module Polybolt
  # The record that a tuple came from, as far as its spout's `carry` lists it.
  # `origin.offset`, `origin[:offset]` and `origin["offset"]` are the same.
  class Origin
    def initialize(entries)
      @entries = entries
    end

    # @raise [KeyError] if the spout does not carry it
    def [](key)
      @entries.fetch(key.to_s) do
        raise KeyError.new("the origin has no #{key}: its spout's `carry` has #{@entries.keys}", key:)
      end
    end

    def topic = self["topic"]
    def partition = self["partition"]
    def offset = self["offset"]

    # @return [Hash{String => String, nil}] binary Strings by name
    def headers = self["headers"]

    # @return [Hash{Symbol => Object}] what is carried
    def to_h = @entries.transform_keys(&:to_sym)

    def deconstruct_keys(_keys) = to_h
    def inspect = "#<#{self.class} #{to_h}>"
  end
end

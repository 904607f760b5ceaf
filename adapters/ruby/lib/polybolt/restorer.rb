# frozen_string_literal: true

require_relative "places"
require_relative "values"

module Polybolt
  # Puts the inputs' digits back into what a bolt emits. The bolt's own objects stay as they are.
  class Restorer
    # @param scopes [Array<Places>] where to look, the likeliest first
    def initialize(scopes)
      @scopes = scopes
    end

    # @param names [Array<String>, nil] the fields, if the container is a tuple
    # @return [Array, Hash] the container, or a copy with {Digits} in it
    def restore(container, names = nil, depth = 0)
      return container if depth > Values::MAX_DEPTH

      copy = nil
      Places.each_entry(container) do |key, item|
        restored = case item
                   when Float then number(container, key, item, names)
                   when Array, Hash then restore(item, nil, depth + 1)
                   else next
                   end
        (copy ||= copy_of(container))[key] = restored unless restored.equal?(item)
      end
      copy || container
    end

    private

    # A subclass may convert what is stored in it.
    def copy_of(container) = (container.is_a?(Hash) ? {} : []).replace(container)

    def number(container, key, float, names)
      number = nil
      @scopes.any? { |places| number = places.at(container, key, float) }
      return number if number

      name = container.is_a?(Hash) ? key.to_s : names&.[](key)
      @scopes.any? { |places| number = places.find(float, name) }
      number || float
    end
  end
end

# frozen_string_literal: true

require_relative "places"
require_relative "values"

module Polybolt
  # Puts the inputs' digits back into what a bolt emits. The bolt's own objects stay as they are.
  class Restorer
    # @param first [Places, nil] where to look
    # @param second [Places, nil] where else to look
    def self.apply(values, fields, first, second)
      return values unless values.is_a?(Array) && (first&.digits? || second&.digits?)

      (first ? new(first, second) : new(second, nil)).restore(values, fields)
    end

    def initialize(first, second)
      @first = first
      @second = second
    end

    # @param names [Array<String>, nil] the fields, if the container is a tuple
    # @return [Array, Hash] the container, or a copy with {Digits} in it
    def restore(container, names = nil, depth = 0)
      return container if depth > Values::MAX_DEPTH

      copy = nil
      Places.each_entry(container) do |key, item|
        restored = case item
                   when Float then number(container, key, item, names)
                   when Hash, Array then restore(item, nil, depth + 1)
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
      number = @first.at(container, key, float) || @second&.at(container, key, float)
      return number if number

      name = container.is_a?(Hash) ? key.to_s : names&.[](key)
      @first.find(float, name) || @second&.find(float, name) || float
    end
  end
end

# frozen_string_literal: true

require_relative "digits"

module Polybolt
  # Where the floats of some inputs were found, and which of them stand for decimals.
  #
  # A Float has no identity, so an emitted one is recognised by its place if it is still in the input's own Array or
  # Hash, and otherwise by its value. Of several numbers with that value, only one with the same name counts.
  class Places
    # Numbers with different digits have this value.
    SEVERAL = Object.new.freeze
    PLAIN = [String, Integer, NilClass, TrueClass, FalseClass].to_h { |kind| [kind, true] }.compare_by_identity.freeze

    # Puts floats in the place of an input's {Digits}.
    # @param fields [Array<Symbol>] the names of the values
    def self.of(values, fields) = new.add(values, fields)

    # @param tuples [Enumerable<Tuple>]
    def self.among(tuples) = tuples.each_with_object(new) { |tuple, all| all.merge(tuple.places) }

    # Yields each item that may be or hold a float, after its key or index.
    def self.each_entry(container)
      return container.each_pair { |key, item| yield key, item unless PLAIN[item.class] } if container.is_a?(Hash)

      index = -1
      while (index += 1) < container.size
        item = container[index]
        yield index, item unless PLAIN[item.class]
      end
    end

    def initialize
      @originals = {}.compare_by_identity
      @unindexed = []
      @digits = false
    end

    # Whether any of the floats stands for a decimal.
    def digits? = @digits

    # As {.of}, for one more input.
    def add(container, names = nil)
      original = nil
      Places.each_entry(container) do |key, item|
        case item
        when Hash, Array then add(item)
        when Float then original ||= keep(container, names)
        when Digits
          original ||= keep(container, names)
          container[key] = item.float
          @digits = true
        end
      end
      self
    end

    def merge(other)
      @digits ||= other.digits?
      @originals.update(other.originals)
      @unindexed.concat(other.originals.values)
      self
    end

    # @return [Digits, Float, nil] what this Array or Hash came with at that key, if it still holds that float
    def at(container, key, float)
      original, = @originals[container]
      return unless original && (original.is_a?(Hash) || original.size == container.size)

      number = original[key]
      number if float.eql?(number.is_a?(Digits) ? number.float : number)
    end

    # @return [Digits, Float, nil] the one number with this value, or the float if that is in doubt; nil if none has it
    def find(float, name)
      index unless @unindexed.empty?
      number = @by_value&.[](float)
      number = @by_name.dig(name, float) || SEVERAL if number.equal?(SEVERAL)
      number.equal?(SEVERAL) ? float : number
    end

    protected

    attr_reader :originals

    private

    def keep(container, names) = @unindexed << (@originals[container] = [container.dup, names])

    # The list is emptied last, so that a handler's other threads never go by half an index.
    def index
      @by_value ||= {}
      @by_name ||= {}
      @unindexed.each { |original, names| note_all(original, names) }
      @unindexed = []
    end

    def note_all(original, names)
      Places.each_entry(original) do |key, item|
        note(item, original.is_a?(Hash) ? key.to_s : names&.[](key)&.name) if item.is_a?(Float) || item.is_a?(Digits)
      end
    end

    def note(number, name)
      float = number.is_a?(Digits) ? number.float : number
      tally(@by_value, float, number)
      tally(@by_name[name] ||= {}, float, number) if name
    end

    def tally(table, float, number)
      known = table[float]
      table[float] = known.nil? || (known.instance_of?(number.class) && known == number) ? number : SEVERAL
    end
  end
end

# frozen_string_literal: true

require_relative "places"
require_relative "values"

module Polybolt
  # Ruby's objects in the host's state. A call may get the very object that the last call left, or one that has been
  # to the host, depending on where batches are cut. So what the value model lacks is written as a map of one key,
  # and what would not come back the same is refused.
  #
  # These forms are stored: a new one needs a new name.
  class Stored < Values
    FORMS = %w[$symbol $symbols $hash $decimal].freeze

    class << self
      # @return [Object] what {#convert} was given. The argument is used up
      def read(value)
        case value
        when Array then value.map! { |item| read(item) }
        when Hash then value.size == 1 && FORMS.include?(value.keys[0]) ? read_form(value) : read_map(value)
        else value
        end
      end

      private

      def read_map(entries) = entries.transform_values! { |item| read(item) }

      # State that was loaded from elsewhere may only look like a form.
      def read_form(form)
        case form.flatten
        in ["$symbols", Hash => entries] then read_map(entries).transform_keys(&:to_sym)
        in ["$symbol", String => name] then name.to_sym
        in ["$decimal", String => text] then Digits.exact(text)
        in ["$hash", [Array => pairs, default]]
          pairs.each_with_object(Hash.new(read_plain(default))) { |(key, item), all| all[read_plain(key)] = read(item) }
        else read_map(form)
        end
      end

      # Nothing else looks for {Digits} in a Hash's keys and default.
      def read_plain(value) = value.is_a?(String) ? value : [read(value)].tap { |box| Places.new.add(box) }.first
    end

    def convert(value, depth = 0)
      case value
      when Integer then integer(value)
      when Symbol then { "$symbol" => super }
      when Hash then hash_form(value, depth + 1)
      else super
      end
    end

    private

    def hash_form(entries, depth)
      check_plain(entries)
      keys = entries.keys
      if entries.default.nil?
        return nest(entries, depth) if plain_keys?(keys)
        return { "$symbols" => nest(entries, depth + 1) } if keys.all?(Symbol)
      end
      { "$hash" => nest([entries.to_a, entries.default], depth + 1) }
    end

    def plain_keys?(keys)
      keys.all?(String) && keys.none? { |key| key.encoding == Encoding::BINARY } &&
        !(keys.size == 1 && FORMS.include?(keys.first))
    end

    def check_plain(entries)
      raise EmitError, "a Hash would lose its default block; use Hash.new(0), or ||=" if entries.default_proc
      raise EmitError, "a Hash would lose its compare_by_identity" if entries.compare_by_identity?
      raise EmitError, "a #{entries.class} would come back as a Hash; use to_h" unless entries.instance_of?(Hash)
    end

    def big_decimal(value)
      return super unless Digits.big_decimal?(value)

      { "$decimal" => value.finite? ? Digits.of(value).text : value.to_s }
    end
  end
end

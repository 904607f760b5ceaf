# frozen_string_literal: true

module Polybolt
  class Topology
    # Makes a method of every key, known or not: the host checks them, and suggests the near one.
    module Keys
      # Sets a key. Several values are a list, keywords are a map, and no value is `true`.
      def set(key, *values)
        @polybolt_steps.add([*@polybolt_path, key], values.size > 1 ? values : values.fetch(0, true))
        self
      end

      # Every object has methods of these names, so `method_missing` would never see them.
      # Generated from crates/config/src/keys by `make keys`.
      def format(...) = set(:format, ...)
      def timeout(...) = set(:timeout, ...)
      # End of generated keys.

      # Shows no keys: Ruby puts this in error messages, and they may hold secrets.
      def inspect = "#<#{self.class}>"

      private

      def method_missing(key, *values)
        return super unless respond_to_missing?(key, false)
        raise ArgumentError, "#{key} takes no block: write its keys as `#{key} key: value`" if block_given?

        set(key, *values)
      end

      # Not `to_ary` and its kin, which Ruby tries on any object.
      def respond_to_missing?(key, _private) = key.match?(/\A(?!to_|polybolt_)[a-z][a-z0-9_]*\z/)

      def polybolt_configure(block)
        return unless block

        block.arity.zero? ? instance_exec(&block) : block.call(self)
      end
    end
  end
end

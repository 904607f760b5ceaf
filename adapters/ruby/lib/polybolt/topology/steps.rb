# frozen_string_literal: true

require "json"

module Polybolt
  class Topology
    # What a program has set, and from which lines.
    class Steps
      # The start of the path of each of the builder's files, topology.rb among them.
      LIBRARY = File.dirname(__FILE__)

      def initialize
        @steps = []
      end

      # It is encoded now, so that the trace of a bad value shows the call that gave it.
      def add(path, value, is_class: false)
        call = caller_locations.find { |location| !location.path.start_with?(LIBRARY) }
        file = (call.absolute_path || call.path).dup.force_encoding(Encoding::UTF_8).scrub
        @steps << JSON.generate({ path:, value: plain(value), class: is_class, file:, line: call.lineno })
      end

      def description = %(\npolybolt-topology {"version":1,"steps":[#{@steps.join(",")}]}\n)

      private

      # JSON would turn anything else into its `to_s`.
      def plain(value)
        case value
        when nil, true, false, Integer, Float, String, Symbol then value
        when Array then value.map { |item| plain(item) }
        when Hash then value.transform_values { |item| plain(item) }
        when Part then value.to_s
        when Time then value.getutc.strftime("%FT%T.%LZ")
        else path(value)
        end
      end

      def path(value)
        return value.to_path if value.respond_to?(:to_path)

        raise ArgumentError, "a topology cannot hold a value of class #{value.class}"
      end
    end
  end
end

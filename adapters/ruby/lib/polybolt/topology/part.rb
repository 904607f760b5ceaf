# frozen_string_literal: true

module Polybolt
  class Topology
    # A spout, bolt or sink of a topology, with a method for each key. In `inputs` it stands for its name.
    class Part
      include Keys

      # @api private
      def initialize(steps, path, block)
        @polybolt_steps = steps
        @polybolt_path = path
        polybolt_configure(block)
      end

      # @return [String] its name
      def to_s = @polybolt_path.last.to_s
    end
  end
end

# frozen_string_literal: true

require_relative "topology/steps"
require_relative "topology/keys"
require_relative "topology/part"

module Polybolt
  # Spouts, bolts and sinks, and their wiring, for `polybolt run FILE.rb`. The words are the topology file's keys.
  # The host runs the program once for its description, and again for each task of a class.
  #
  #   Polybolt::Topology.run "words" do
  #     spout :lines, kafka: { topics: %w[sentences] }
  #     bolt :split, Split do
  #       inputs :lines
  #       outputs :word
  #     end
  #   end
  class Topology
    include Keys

    # Builds a topology, and runs it.
    def self.run(...) = new(...).run

    # A block runs with the topology as `self`, unless it takes the topology as its argument.
    def initialize(name, **keys, &block)
      @polybolt_steps = Steps.new
      @polybolt_path = []
      @polybolt_classes = {}
      @polybolt_steps.add([], { name:, **keys })
      polybolt_configure(block)
    end

    # Adds a spout: a {Spout} class, or one with `kafka`, `file` or `command`.
    # @return [Part]
    def spout(name, maker = nil, **keys, &block) = polybolt_add("spouts", name, maker, keys, block)

    # Adds a bolt: a class or a lambda that makes one, or in any language a `command`.
    # With `aggregate`, `dedupe` or `join` it needs neither: the host runs it.
    # @return [Part]
    def bolt(name, maker = nil, **keys, &block) = polybolt_add("bolts", name, maker, keys, block)

    # Adds a sink.
    # @return [Part]
    def sink(name, **keys, &block) = polybolt_add("sinks", name, nil, keys, block)

    # Does what the host started this program for: describes it, or serves as one task.
    def run
      order, name = ENV.fetch("POLYBOLT_TOPOLOGY", "").dup.force_encoding(Encoding::UTF_8).split(":", 2)
      case order
      when "describe" then Stdio.claim.last.write(@polybolt_steps.description)
      when "serve" then polybolt_serve(name)
      else abort "this is a topology: start it with `polybolt run #{$PROGRAM_NAME}`"
      end
      nil
    end

    private

    def polybolt_add(section, name, maker, keys, block)
      raise ArgumentError, "a component's name comes first, not #{name.inspect}" unless name in String | Symbol

      @polybolt_classes[name.to_s] = polybolt_maker(name, maker) if maker
      @polybolt_steps.add([section, name], keys, is_class: !maker.nil?)
      Part.new(@polybolt_steps, [section, name], block)
    end

    def polybolt_maker(name, maker)
      return maker.method(:new) if maker.is_a?(Class) && maker < Component
      return maker if maker.respond_to?(:call)

      raise ArgumentError, "after #{name.inspect} comes a bolt's or spout's class, or a lambda that makes one; " \
                           "for another program, write command: […]"
    end

    def polybolt_serve(name)
      maker = @polybolt_classes.fetch(name) do
        abort "polybolt: this time the program has no class for #{name.inspect}; " \
              "it must build the same topology at every start"
      end
      maker.call.run
    end
  end
end

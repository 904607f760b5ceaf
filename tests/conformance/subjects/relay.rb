# frozen_string_literal: true

require "polybolt"

# Adds its name to a value's trail, and asks the C# subject to echo both.
class Relay < Polybolt::Bolt
  def process(tuple)
    index, trail, item = tuple[:parcel]
    emit ["echo", [index, [*trail, ARGV.first], item]]
  end
end

Relay.run

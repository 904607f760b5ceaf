# frozen_string_literal: true

require "polybolt"

# Turns record N into parts 2N and 2N+1, so that a record is finished only by two separate acks.
class Halve < Polybolt::Bolt
  def process(tuple)
    first = Integer(tuple[:value], 10) * 2
    emit [first, "r"]
    emit [first + 1, "r"]
  end
end

Halve.run

# frozen_string_literal: true

require "polybolt"

# Marks the start and the end of each handler.
class Spans < Polybolt::Bolt
  def process(tuple)
    emit [tuple[:key], tuple[:n], "enter"]
    sleep 0.005
    emit [tuple[:key], tuple[:n], "leave"]
  end
end

Spans.run

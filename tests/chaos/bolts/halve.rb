# frozen_string_literal: true

require "polybolt"

# Turns record N into parts 2N and 2N+1. Now and then the second part waits for the next tick.
class Halve < Polybolt::Bolt
  manual_ack

  def prepare
    @kept = []
  end

  def process(tuple)
    number = Integer(tuple[:value], 10)
    emit [number * 2, "r"], anchors: tuple
    (number % 499).zero? ? @kept << tuple : finish(tuple)
  end

  def tick
    finish(@kept.pop) until @kept.empty?
  end

  private

  def finish(tuple)
    emit [(Integer(tuple[:value], 10) * 2) + 1, "r"], anchors: tuple
    ack tuple
  end
end

Halve.run

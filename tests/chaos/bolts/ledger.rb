# frozen_string_literal: true

require "polybolt"

# Keeps each key's count and sum, and lists of its numbers that are due at a time. Timers emit them.
class Ledger < Polybolt::KeyedBolt
  def process(tuple, state)
    state.set_timer :total, conf["end"] unless state.value
    count, sum = state.value || [0, 0]
    state.value = [count + 1, sum + tuple[:n]]
    note(state, tuple[:n], tuple[:due]) if tuple[:due]
  end

  def on_timer(name, state)
    return emit [*state.key, name, *state.value] if name == "total"

    numbers = state.list(name).to_a
    emit [*state.key, name, numbers.size, numbers.sum]
    state.list(name).clear
  end

  private

  def note(state, number, due)
    state.list(due.to_s) << number
    state.set_timer due.to_s, due
  end
end

Ledger.run

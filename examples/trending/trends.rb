# frozen_string_literal: true

require "polybolt"

# Keeps a tag's mentions a minute as an exponentially weighted moving average, and emits it as each minute ends.
class Trends < Polybolt::KeyedBolt
  MINUTE = 60_000
  STALE_RATE = 0.01

  # The tuple is the count of one window, and has that window's last millisecond as its time.
  def process(tuple, state)
    length = tuple[:window_end] - tuple[:window_start]
    added = tuple[:mentions] * MINUTE.fdiv(length) * (1 - decay(length))
    state.set_timer(:report, end_of_minute(tuple.time)) unless state.value
    state.value = { rate: rate(state) + added, time: tuple.time }
  end

  def on_timer(_name, state)
    rate = rate(state)
    return state.clear if rate < STALE_RATE

    emit [*state.key, rate]
    state.set_timer(:report, state.time + MINUTE)
  end

  private

  def rate(state) = state.value ? state.value[:rate] * decay(state.time - state.value[:time]) : 0.0

  # What is left of the average after so many milliseconds: about a third after a minute.
  def decay(length) = Math.exp(-length.fdiv(MINUTE))

  def end_of_minute(time) = time - (time % MINUTE) + MINUTE - 1
end

Trends.run if $PROGRAM_NAME == __FILE__

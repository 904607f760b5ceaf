# frozen_string_literal: true

require "polybolt"

# Lets a user count once for each tag and hour of the clock, however often they repeat it.
# Under `order: time` the mention that counts is the earliest, not the first to arrive.
class Mentions < Polybolt::KeyedBolt
  HOUR = 3_600_000

  def process(tuple, state)
    hour = tuple.time / HOUR
    emit [tuple[:tag]] unless state.value == hour
    state.value = hour
  end
end

Mentions.run if $PROGRAM_NAME == __FILE__

# frozen_string_literal: true

require "polybolt"

# Makes a minute's top tags fit for the screen.
class Chart < Polybolt::Bolt
  def process(tuple)
    time = Time.at(tuple[:window_end] / 1000, in: "UTC").strftime("%F %R")
    tags = tuple[:tags].map { |entry| format("#%<tag>s %<rate>.1f", tag: entry["tag"], rate: entry["rate"]) }
    emit [time, tags.join(", ")]
  end
end

Chart.run if $PROGRAM_NAME == __FILE__

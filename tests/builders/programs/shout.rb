# frozen_string_literal: true

require "polybolt"

class Shout < Polybolt::Bolt
  def process(tuple) = emit([tuple[:word].upcase])
end

Shout.run

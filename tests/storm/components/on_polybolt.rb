# frozen_string_literal: true

require "polybolt"

class Split < Polybolt::Bolt
  def process(tuple)
    if tuple[:sentence] == "fails once" && !@has_failed
      @has_failed = true
      raise "not this time"
    end
    tuple[:sentence].split { |word| emit [word] }
  end
end

Split.run

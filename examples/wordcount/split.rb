# frozen_string_literal: true

require "polybolt"

# Emits each word of a sentence. A tombstone has none.
class Split < Polybolt::Bolt
  def process(tuple)
    tuple[:value]&.split { |word| emit [word] }
  end
end

Split.run if $PROGRAM_NAME == __FILE__

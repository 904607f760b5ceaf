# frozen_string_literal: true

require_relative "vendor/polybolt"

# Emits each word of a sentence. Returning acks the tuple, and raising fails it.
class Split < Polybolt::Bolt
  def process(tuple)
    tuple[:value].split.each { |word| emit [word.downcase] }
  end
end

Split.run if $PROGRAM_NAME == __FILE__

# frozen_string_literal: true

require "polybolt"

# Counts a batch's mentions by tag and step.
class Count < Polybolt::Aggregator
  def init(_batch) = Hash.new(0)
  def aggregate(counts, tuple) = counts[[tuple[:tag], tuple[:step]]] += 1
  def complete(counts) = counts.each { |(tag, step), count| emit [tag, step, count] }
end

Count.run if $PROGRAM_NAME == __FILE__

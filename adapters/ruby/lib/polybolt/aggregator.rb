# frozen_string_literal: true

require_relative "batch_component"
require_relative "runners/aggregator"

module Polybolt
  # Reduces this task's share of each batch, under `exactly_once`. Raising has the share sent again.
  # It must keep nothing from one batch to the next.
  class Aggregator < BatchComponent
    # Hook: returns the share's accumulator.
    def init(_batch) = polybolt_missing("init(batch)")

    # Hook: adds one tuple to the accumulator, in place.
    def aggregate(_accumulator, _tuple) = polybolt_missing("aggregate(accumulator, tuple)")

    # Hook: emits the result. It runs for an empty share too.
    def complete(_accumulator) = polybolt_missing("complete(accumulator)")

    # @api private
    def polybolt_runner_class(_concurrency) = Runners::Aggregator
  end
end

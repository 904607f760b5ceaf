# frozen_string_literal: true

require_relative "../streams"
require_relative "../text"

module Polybolt
  # A runner calls a component's hooks for the frames that a link receives, and takes the component's own calls.
  module Runners
    # What the runners of bolts and spouts share.
    class Base
      # Larger numbers are measured as floats, which any sum of them still fits.
      MAX_WHOLE_MEASURE = 2**40
      MAX_NAME_BYTES = 256

      attr_reader :setup, :link

      def initialize(component, setup, link)
        @component = component
        @setup = setup
        @link = link
        @metric_names = {}
      end

      # @return [#emit] what takes the component's plain emits
      def emitter = self

      # @return [String, nil] what an aggregator or a state tells the host that it is
      def kind = nil

      def start = prepare(@component)
      def finish = @component.close

      # @return [Float, nil] the seconds until the runner has work even without a frame
      def patience = nil

      # @return [Progress, nil] how far a bolt has come. Any thread may ask, with the link's lock held
      def progress = nil

      def measure(kind, name, value)
        raise ArgumentError, "the #{kind} '#{name}' takes a finite number, not #{value.inspect}" unless finite?(value)
        raise ArgumentError, "the counter '#{name}' cannot go down" if kind == "counter" && value.negative?

        value = value.to_f unless value.is_a?(Integer) && value.abs < MAX_WHOLE_MEASURE
        @link.measure(kind, @metric_names[name] ||= -Text.clean(name, MAX_NAME_BYTES), value)
        nil
      end

      def extend_timeout(seconds)
        unless finite?(seconds) && !seconds.negative?
          raise ArgumentError, "extend_timeout takes a number of seconds, not #{seconds.inspect}"
        end

        @link.extend_timeout([(seconds * 1000).ceil, MAX_WHOLE_MEASURE].min)
        nil
      end

      private

      def prepare(component)
        component.polybolt_attach(self)
        arity = component.method(:prepare).arity
        component.prepare(*[setup.conf, setup.context].first(arity.negative? ? 2 : arity))
      end

      def finite?(value) = value.is_a?(Numeric) && value.real? && value.to_f.finite?

      def stream_name(stream) = stream ? -stream.to_s : Streams::DEFAULT

      def check_task(task)
        return task if task.nil? || (task.is_a?(Integer) && task.between?(0, (2**31) - 1))

        raise EmitError, "task: takes a task id, not #{task.inspect}"
      end

      # Runs a hook that has no tuple to fail.
      def logging_errors(hook)
        yield
      rescue Fatal
        raise
      rescue *FAILURES => e
        @link.log("error", "#{hook} raised #{Text.trace(e)}")
      end
    end
  end
end

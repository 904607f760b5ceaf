# frozen_string_literal: true

require_relative "../delivery"
require_relative "../fault"
require_relative "../restorer"
require_relative "base"
require_relative "hand"

module Polybolt
  module Runners
    # `read` and `handled` as in the protocol, all the seconds spent in handlers, and ranges to ack now.
    Progress = Struct.new(:read, :handled, :busy, :acks)

    # What the runners of bolts share: anchors, answers and the kinds of frame.
    class Bolt < Base
      def initialize(...)
        super
        @auto_ack = !@component.class.manual_ack?
        @exactly_once = setup.exactly_once?
        @hands = {}.compare_by_identity
        @layouts = {}
      end

      def handle(frame)
        @saw_decimals = true if frame["decimals"]
        case frame["op"]
        when "tuples" then handle_tuples(frame, delivery_of(frame))
        when "tick" then handle_tick(frame["id"])
        end
      end

      def emit(values, stream: nil, anchors: nil, task: nil, need_task_ids: false)
        anchor = anchors ? ids_of(anchors) || own_anchor : anchor_in_hand
        values = with_digits(values, stream_name(stream), anchors, anchor) if @saw_decimals
        return @link.emit_for_task_ids(values, stream_name(stream), check_task(task), anchor, nil) if need_task_ids

        @link.emit(values, stream_name(stream), check_task(task), anchor, nil)
      end

      def ack(tuples)
        ids = first_answers(tuples)
        @link.ack(ids) unless ids.empty?
        nil
      end

      # @param why [String, Exception]
      def fail_tuples(tuples, why, reject: false)
        fault = Fault.of(why, @component.class.polybolt_retry_on, reject:)
        ids = first_answers(tuples)
        if ids.any?
          @link.fail_ids(ids, fault)
        elsif why.is_a?(Exception)
          @link.log("error", "after its tuple was answered, a handler raised #{fault.error}")
        end
        nil
      end

      private

      def require_offer(key, place, what = kind)
        text = "the #{what} #{@component.class} needs `#{key}` #{place}"
        raise ProtocolError, "#{text}, and runs only under polybolt" if setup.offer.empty?
        raise Fatal, text unless setup.offer[key]
      end

      def delivery_of(frame)
        frame["decimals"] = true if @saw_decimals && mixes_tuples?
        Delivery.new(frame, layout(frame["source"], frame["stream"]))
      end

      # Such a bolt may move a decimal into a tuple that had none, so every tuple's floats are noted as it arrives.
      def mixes_tuples? = !@auto_ack

      def new_hand = Hand.new.tap { |hand| @hands[hand.group] = hand }

      # With manual acks a handler's threads may outlive it, and by then another tuple is in hand.
      def callers_hand
        thread = Thread.current
        hand = @hands[thread.group]
        hand if hand && (@auto_ack || hand.thread == thread)
      end

      def anchor_in_hand = callers_hand&.anchor

      # A float is looked for in the tuples named as anchors, and then in those in hand.
      # A subclass has `places_in(hand)`, which may be nil if those have no decimals.
      def with_digits(values, stream, anchors, ids)
        hand = callers_hand
        held = hand&.anchor
        named = Places.among(Array(anchors)) if anchors && ids != held
        Restorer.apply(values, setup.streams.fields(stream), named, held && places_in(hand))
      end

      # Under `exactly_once` a handler's emit is always anchored, to be dropped with a failed attempt.
      # Another thread's emit may be for any tuple.
      def own_anchor
        hand = @hands[Thread.current.group] if @exactly_once
        hand.anchor if hand&.thread == Thread.current
      end

      def ids_of(anchors)
        return check_tuple(anchors).id unless anchors.is_a?(Enumerable)

        ids = anchors.map { |tuple| check_tuple(tuple).id }
        ids.size > 1 ? ids : ids.first
      end

      def first_answers(tuples) = tuples.filter_map { |tuple| tuple.id if check_tuple(tuple).delivery.answer(tuple.id) }

      def check_tuple(tuple)
        tuple.is_a?(Tuple) ? tuple : raise(TypeError, "expected an input Polybolt::Tuple, not #{tuple.class}")
      end

      def layout(source, stream)
        (@layouts[source] ||= {})[stream] ||= Delivery::Layout.of(setup.input_fields(source, stream))
      end
    end
  end
end

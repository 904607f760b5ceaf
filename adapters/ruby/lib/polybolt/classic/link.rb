# frozen_string_literal: true

require_relative "../link"
require_relative "inbox"

module Polybolt
  module Classic
    # Storm's multilang dialect, dressed as frames so that the runners need not know.
    #
    # Storm ends the whole worker at a bad emit, a second ack or an anchor to a finished tuple.
    # So every emit is checked in full, and only ids that are still pending reach the wire.
    class Link < Polybolt::Link
      LEVELS = { "trace" => 0, "debug" => 1, "info" => 2, "warn" => 3, "error" => 4 }.freeze

      def initialize(...)
        super
        @inbox = Inbox.new(@input, @codec)
        @messages = []
        @pending = {}
        @taken = 0
        @asking = Mutex.new
      end

      # A heartbeat may be answered only after the handlers before it, and there are no keys to order by.
      def concurrency = 1

      def emit(values, stream, task, anchor, id)
        post_emit(values, stream, anchor, "task" => task, "id" => id, "need_task_ids" => false)
      end

      def emit_for_task_ids(values, stream, task, anchor, id)
        return [task].tap { emit(values, stream, task, anchor, id) } if task

        @asking.synchronize do
          post_emit(values, stream, anchor, "id" => id)
          flush
          @inbox.task_ids
        end
      end

      def ack(ids) = add(0) { answer("ack", ids) }

      def fail_ids(ids, fault)
        add(0) do
          post("command" => "error", "msg" => clean(fault.error))
          answer("fail", ids)
        end
      end

      def log(level, text) = announce("command" => "log", "msg" => clean(text), "level" => LEVELS.fetch(level))
      def sync(_ended = nil) = announce("command" => "sync")
      def fatal(text) = announce("command" => "error", "msg" => clean(text))

      # The dialect has no words for these.
      def ready(_kind); end
      def measure(_kind, _name, _value); end
      def extend_timeout(_milliseconds); end

      private

      def post_emit(values, stream, anchor, fields)
        @streams.check(stream, values)
        add(0) do
          anchors = Array(anchor).filter_map { |id| @pending[id] }
          message = { "command" => "emit", "stream" => stream, "anchors" => (anchors unless anchors.empty?) }
          post(message.merge(fields, "tuple" => values).compact)
        end
      end

      def announce(message)
        @lock.synchronize { post(message) }
        flush
      end

      # Messages are counted here, not by `add`: their size is known only once their anchors are.
      def post(message)
        bytes = @codec.encode_message(message)
        check_size(bytes.bytesize)
        @messages << bytes
        @waiting_bytes += bytes.bytesize
      end

      def answer(command, ids)
        ids.each { |id| post("command" => command, "id" => @pending.delete(id)) if @pending.key?(id) }
      end

      def take_output
        @runner.progress&.acks&.each { |first, count| answer("ack", first...first + count) }
        @messages.empty? ? [] : [@messages.join].tap { @messages.clear }
      end

      def read_frame(timeout)
        message, @frame_bytes = @inbox.message(timeout)
        return @inbox.ended? ? nil : SILENCE unless message

        message.key?("command") ? spout_frame(message) : bolt_frame(message)
      end

      # pyleus's serializer gives a number back as text.
      def spout_frame(message)
        case message["command"]
        when "next" then { "op" => "next", "count" => 1 }
        when "ack", "fail" then { "op" => "settle", "#{message["command"]}s" => [[message["id"].to_i, 1]] }
        when "activate", "deactivate" then { "op" => message["command"] }
        else SILENCE.tap { sync }
        end
      end

      def bolt_frame(message)
        case message["stream"]
        when "__heartbeat" then SILENCE.tap { sync }
        # Storm remembers a tick until it is acked.
        when "__tick" then { "op" => "tick", "id" => number(message).tap { |id| ack([id]) } }
        else { "op" => "tuples", "source" => message["comp"], "stream" => message["stream"],
               "task" => message["task"], "id" => number(message), "tuples" => [message["tuple"] || []] }
        end
      end

      def number(message)
        @lock.synchronize { @pending[@taken] = message["id"] }
        (@taken += 1) - 1
      end
    end
  end
end

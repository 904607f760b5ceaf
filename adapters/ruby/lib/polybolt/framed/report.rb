# frozen_string_literal: true

module Polybolt
  module Framed
    # The output that waits for the next frame.
    class Report
      # Encoded tuples in a row with one stream and task. A part holds one tuple or several.
      Run = Struct.new(:stream, :task, :first_id, :parts, :anchors) do
        def size = anchors.size

        def fields
          { "stream" => stream, "task" => task, "id" => first_id, "anchors" => (anchors if anchors.any?) }.compact
        end
      end

      attr_reader :runs

      # @return [Array<String>] those of turns, encoded
      attr_reader :results

      # A turn's request, encoded.
      attr_writer :fetch

      def initialize
        @runs = []
        @results = []
        @fetch = nil
        @fields = {}
        @metrics = {}
      end

      # @param id [Integer, nil] the number of a spout's tracked tuple
      # @return [Run] the run that the next tuple belongs in
      def run_for(stream, task, id)
        run = @runs.last
        return run if run && run.stream == stream && run.task == task && run.first_id.nil? == id.nil?

        @runs.push(Run.new(stream, task, id, [], [])).last
      end

      def set(key, value)
        @fields[key] = value
      end

      def add(key, entry) = (@fields[key] ||= []) << entry

      def ack(first, count) = extend_ranges(@fields["acks"] ||= [], first, count)

      def fail_ids(ids, fault, call)
        ranges = ids.each_with_object([]) { |id, list| extend_ranges(list, id, 1) }
        entry = { "ids" => ranges, "error" => fault.error }
        entry["call"] = call if call
        entry["reject"] = true if fault.rejected
        entry["transient"] = true if fault.transient
        entry["retry_after_ms"] = fault.retry_ms if fault.retry_ms
        add("fails", entry)
      end

      def measure(kind, name, value)
        entry = (@metrics[kind] ||= {})[name] ||= add("metrics", { "name" => name, "kind" => kind }).last
        case kind
        when "counter" then entry["value"] = entry.fetch("value", 0) + value
        when "gauge" then entry["value"] = value
        else (entry["values"] ||= []) << value
        end
      end

      def empty? = @runs.empty? && @fields.empty? && !turns?

      # A bolt that takes turns has no runs.
      def encode(codec)
        return codec.encode_report(@fields, @runs) unless turns?

        results = codec.encode_list(@results) unless @results.empty?
        codec.encode_map(@fields, { "results" => results, "fetch" => @fetch }.compact)
      end

      private

      def turns? = !(@results.empty? && @fetch.nil?)

      def extend_ranges(ranges, first, count)
        last = ranges.last
        last && last[0] + last[1] == first ? last[1] += count : ranges << [first, count]
      end
    end
  end
end

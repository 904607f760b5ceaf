# frozen_string_literal: true

# The subject that `polybolt conformance` tests. Loading this file runs it.

require_relative "../polybolt"

module Polybolt
  # The components that protocol/conformance.md describes.
  module Conformance
    ABILITIES = %w[classic task_ids concurrency batching spout metrics aggregator state retry origin
                   transient exactly_once is_new decimals keyed window final].freeze

    # What the subjects name in `retry_on`.
    class Listed < StandardError; end

    # @return [Exception] the error of `transient`
    def self.outage(kind)
      plain = { "connection" => Errno::ECONNREFUSED, "timeout" => Errno::ETIMEDOUT, "listed" => Listed }[kind]
      return plain.new(kind) if plain

      raise(kind == "rejected" ? Reject : RuntimeError, kind, cause: Errno::ECONNREFUSED.new)
    rescue StandardError => e
      e
    end

    # The orders that several subjects take: each `do` is a method.
    module Orders
      private

      def do_echo(arg) = emit([arg])
      def do_other(arg) = emit([arg], stream: :other)
      def do_fail(text) = raise(text.to_s)
      def do_transient(kind) = raise(Conformance.outage(kind))
      def do_reject(text) = raise(Reject, text)
      def do_retry(milliseconds) = raise(Retry.new(after: milliseconds / 1000.0))
      def do_fatal(text) = raise(Fatal, text)
      def do_unencodable(_arg) = emit([2**70])
      def do_log(text) = logger.warn(text)

      def do_metrics(number)
        counter :seen, number
        gauge :level, number
        histogram :size, number
      end

      def do_span(milliseconds)
        emit ["enter"]
        sleep milliseconds / 1000.0
        emit ["leave"]
      end
    end

    # `bolt` and `concurrent`.
    class Scripted < Bolt
      include Orders

      retry_on Listed

      KINDS = { NilClass => "nil", TrueClass => "bool", FalseClass => "bool", Integer => "integer", Float => "float",
                String => "text", Array => "list", Hash => "map" }.freeze

      def prepare = (emit ["started"] if conf["conformance.greet"])
      def tick = emit(["tick"])
      def close = (emit ["closed"] if conf["conformance.farewell"])

      def process(tuple)
        return emit([identity(tuple)]) if tuple[:do] == "whoami"
        return emit([tuple.origin&.to_h]) if tuple[:do] == "origin"
        return emit([tuple[:arg].is_a?(Integer) ? -tuple[:arg] : -tuple.exact(:arg)]) if tuple[:do] == "negate"

        send(:"do_#{tuple[:do]}", tuple[:arg])
      end

      private

      def identity(tuple)
        [component_id, task_id, tuple.source, tuple.stream, tuple.task, conf["conformance.setting"]]
      end

      def do_abilities(_arg)
        emit [[*("msgpack" if Codecs.msgpack?), *ABILITIES]]
      end

      def do_kind(arg) = emit([arg.is_a?(String) && arg.encoding == Encoding::BINARY ? "bytes" : KINDS[arg.class]])
      def do_half(arg) = emit([arg / 2])
      def do_many(count) = count.times { |number| emit [number] }
      def do_direct(task) = emit(["direct"], stream: :direct, task:)
      def do_loose(arg) = emit([arg], anchors: [])
      def do_task_ids(arg) = emit([emit([arg], need_task_ids: true)])
      def do_extend(milliseconds) = extend_timeout(Rational(milliseconds, 1000))

      def do_print(text)
        puts text
        system("echo", text.to_s, exception: true)
      end
    end

    # `manual`.
    class Manual < Bolt
      manual_ack
      retry_on Listed

      def prepare
        @kept = []
      end

      def process(tuple)
        @kept << tuple
        return if tuple[:do] == "keep"

        tuples = @kept.slice!(0..)
        emit [tuples.size - 1], anchors: tuples if tuple[:do] == "release"
        tuples.each { |kept| emit [kept[:arg]], anchors: kept } if tuple[:do] == "pass"
        tuples.each { |kept| answer(kept, *tuple.values) }
      end

      private

      def answer(kept, order, arg)
        case order
        when "drop" then fail_tuple kept, "dropped"
        when "retry" then retry_tuple kept, after: arg / 1000.0
        when "transient" then fail_tuple kept, Conformance.outage(arg)
        else ack kept
        end
      end
    end

    # `batching`.
    class Batches < BatchingBolt
      retry_on Listed

      def batch_size = context.key?("polybolt") ? super : 3
      def batch_age = context.key?("polybolt") ? super : 0.05
      def group_key(tuple) = tuple[:do]

      def process_batch(key, tuples)
        raise "the batch failed on request" if key == "fail"
        raise Retry.new(after: tuples.first[:arg] / 1000.0) if key == "retry"
        raise Conformance.outage(tuples.first[:arg]) if key == "transient"

        emit [tuples.map { |tuple| tuple[:arg] }], anchors: ([] if key == "loose")
      end
    end

    # `spout`.
    class Numbers < Spout
      def prepare
        @count = conf["conformance.count"] || 0
        @next = 0
      end

      def next_tuple
        return finish if @next > @count

        @next < @count ? emit([@next], id: "id-#{@next}") : emit(["untracked"])
        @next += 1
      end

      def activate = emit([["activate"]], stream: :other)
      def deactivate = emit([["deactivate"]], stream: :other)
      def ack(id) = emit([["ack", id]], stream: :other)
      def fail_tuple(id) = emit([["fail", id]], stream: :other)
    end

    # What the tuples of one share have asked for.
    Share = Struct.new(:batch, :added, :last_error) do
      def self.of(batch) = new(batch, [])

      def described = batch.first(5)

      def obey(tuple)
        order, arg = tuple.values
        case order
        when "add" then added << arg
        when "source" then added << tuple.source
        when "final" then added << batch.final?
        when "fail" then raise arg
        when "fatal" then raise Fatal, arg
        when "transient" then raise Conformance.outage(arg)
        when "stored" then added << batch.new?(*arg)
        when "fail_last" then self.last_error = arg
        end
      end
    end

    # `aggregator`.
    class Gathering < Aggregator
      retry_on Listed

      def init(batch) = batch.journal_id == "fail" ? raise("init failed") : Share.of(batch)
      def aggregate(share, tuple) = tuple[:do] == "echo" ? emit([tuple[:arg]]) : share.obey(tuple)
      def complete(share) = share.last_error ? raise(share.last_error) : emit([[*share.described, share.added]])
    end

    # `state`.
    class Numbered < State
      retry_on Listed

      COUNTS = Struct.new(:started, :closed).new(0, 0)

      def prepare
        @number = COUNTS.started += 1
        raise "start failed" if @number == conf["conformance.fail_start"]
      end

      def begin_commit(batch)
        @share = Share.of(batch)
        emit [["begin", @number, COUNTS.closed]]
      end

      def update(tuples)
        tuples.each { |tuple| tuple[:do] == "fail_close" ? @close_error = tuple[:arg] : @share.obey(tuple) }
        emit [["update", @share.added]]
      end

      def commit(batch)
        raise @share.last_error if @share.last_error

        emit [["commit", batch.shard, *@share.described]]
      end

      def close
        COUNTS.closed += 1
        logger.warn("closed #{@number}")
        raise @close_error if @close_error
      end
    end

    # `keyed`. An order that needs the state is a method whose name begins with `state_`.
    class Machine < KeyedBolt
      include Orders

      retry_on Listed

      def prepare
        emit ["started"] if conf["conformance.greet"]
      rescue EmitError
        logger.warn("refused")
      end

      def process(tuple, state)
        order, arg = tuple.values
        return emit([[state.key, tuple.source, tuple.stream, tuple.time]]) if order == "whoami"
        return emit([tuple.origin&.to_h]) if order == "origin"

        respond_to?(:"do_#{order}", true) ? send(:"do_#{order}", arg) : send(:"state_#{order}", state, arg)
      end

      def on_timer(name, state)
        emit [[name, state.time, state.key, state.value]]
        raise "timer failed" if name == "fail"

        state.set_timer(name, state.time + 10) if name == "again"
      end

      private

      def state_get(state, _arg) = emit([state.value])
      def state_set(state, arg) = state.value = arg
      def state_push(state, arg) = state.value << arg
      def state_spoil(state, _arg) = state.value = Object.new
      def state_timer(state, (name, time, clock)) = state.set_timer(name, time, clock:)
      def state_cancel(state, name) = state.cancel_timer(name)
      def state_clear(state, _arg) = state.clear
      def state_append(state, (name, value)) = state.list(name) << value
      def state_put(state, (name, key, value)) = state.map(name)[key] = value
      def state_remove(state, (name, key)) = state.map(name).delete(key)
      def state_lookup(state, (name, key)) = emit([state.map(name).key?(key) ? [state.map(name)[key]] : []])
      def state_read_list(state, name) = emit([state.list(name).to_a])
      def state_read_map(state, name) = emit([state.map(name).to_a])
      def state_count_list(state, name) = emit([state.list(name).size])
      def state_count_map(state, name) = emit([state.map(name).size])
      def state_drop_list(state, name) = state.list(name).clear
      def state_drop_map(state, name) = state.map(name).clear

      def state_reuse(state, arg)
        emit [list = [arg]]
        state.list(:log) << list
        state.map(:latest)[:k] = list
        list << arg
      end
    end

    # `window`.
    class Windowed < WindowBolt
      include Orders

      retry_on Listed

      def init = ["init"]
      def merge(first, second) = [first, second]

      def add(accumulator, tuple)
        case tuple[:do]
        when "add" then accumulator << tuple[:arg]
        when "whoami" then accumulator << [tuple.source, tuple.stream, tuple.time]
        when "set" then tuple[:arg]
        else send(:"do_#{tuple[:do]}", tuple[:arg])
        end
      end

      def result(accumulator, window)
        emit [[*window, accumulator]]
        raise "result failed" if accumulator == "fail"
      end
    end

    SUBJECTS = { "bolt" => Scripted, "concurrent" => Scripted, "manual" => Manual, "batching" => Batches,
                 "spout" => Numbers, "aggregator" => Gathering, "state" => Numbered, "keyed" => Machine,
                 "window" => Windowed }.freeze

    def self.run(name)
      SUBJECTS.fetch(name) { abort "POLYBOLT_SUBJECT is '#{name}', not one of #{SUBJECTS.keys.join(", ")}" }.run
    end
  end
end

Polybolt::Conformance.run(ENV.fetch("POLYBOLT_SUBJECT", "bolt"))

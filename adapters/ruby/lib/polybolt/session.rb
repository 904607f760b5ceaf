# frozen_string_literal: true

require_relative "codecs"
require_relative "setup"
require_relative "framed/link"
require_relative "classic/link"

module Polybolt
  # One conversation with a host: the handshake, then its frames until the input ends.
  class Session
    VERSION = 1

    def self.run(component)
      new(component, *Stdio.claim).run
    rescue ProtocolError => e
      abort "polybolt: #{component.class}: #{e.message}"
    end

    def initialize(component, input, output)
      @component = component
      @input = input
      @output = output
    end

    def run
      setup, link = shake_hands
      serve(@component.polybolt_runner_class(link.concurrency).new(@component, setup, link), link)
      nil
    end

    private

    def serve(runner, link)
      link.open(runner)
      runner.start
      link.ready(runner.kind)
      while (frame = link.receive(runner.patience))
        runner.handle(frame)
      end
      runner.finish
      link.close
    rescue Fatal => e
      link.fatal(e.message)
      exit 1
    rescue *FAILURES, SystemExit, NoMemoryError
      # The last report shows the host which tuple was in hand.
      link.flush
      raise
    end

    def shake_hands
      codec = handshake_codec
      handshake = codec.read_message(@input)
      setup = read_setup(handshake)
      File.write(File.join(handshake["pidDir"], Process.pid.to_s), "")

      framed = framed_codec(setup.offer)
      answer = { "pid" => Process.pid }
      answer["polybolt"] = take_offer(setup, framed) if framed
      @output.write(codec.encode_message(answer))
      [setup, (framed ? Framed::Link : Classic::Link).new(@input, @output, framed || codec, setup)]
    end

    def take_offer(setup, codec)
      choice = { "version" => VERSION, "codec" => codec.name }
      return choice unless setup.offer["decimals"] == true

      setup.agree_on_decimals(codec)
      choice.merge("decimals" => true)
    end

    def handshake_codec
      first = @input.getbyte unless @input.tty?
      first or raise ProtocolError, "no host is on standard input; name this program in a topology, for `polybolt run`"
      @input.ungetbyte(first)
      Codecs.find(first < 0x80 ? "json" : "msgpack") or
        raise ProtocolError, "the host speaks msgpack: install the msgpack gem, or set `serializer: json`"
    end

    def read_setup(handshake)
      unless handshake.is_a?(Hash) && handshake.values_at("conf", "context").all?(Hash) && handshake["pidDir"]
        raise ProtocolError, "the first message is not a handshake with conf, context and pidDir"
      end

      Setup.new(handshake["conf"], handshake["context"]).tap { |setup| check_role(setup.offer["role"]) }
    end

    def check_role(wanted)
      role = @component.is_a?(Spout) ? "spout" : "bolt"
      raise ProtocolError, "this is a #{role}, but the topology runs it as a #{wanted}" if wanted && wanted != role
    end

    def framed_codec(offer)
      return unless offer["versions"]&.include?(VERSION)

      Array(offer["codecs"]).each do |name|
        codec = Codecs.find(name)
        return codec if codec
      end
      nil
    end
  end
end

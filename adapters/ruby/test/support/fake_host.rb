# frozen_string_literal: true

require "fileutils"
require "json"
require "msgpack"
require "rbconfig"
require "timeout"
require "tmpdir"

# Plays the host to one child process, with none of the adapter's own code.
class FakeHost
  LIB = File.expand_path("../../lib", __dir__)
  PATIENCE = 30
  FIELDS = { "source" => { "default" => %w[do arg] } }.freeze
  OUTPUTS = { "default" => ["out"], "other" => ["out"], "direct" => ["out"] }.freeze

  attr_reader :answer, :received, :pid, :folder

  # With `offer: nil` the dialect is classic.
  def initialize(source, codec: "msgpack", offer: {}, conf: {}, env: {})
    @codec = codec
    @offer = offer && { "versions" => [1], "codecs" => [codec], "inputs" => FIELDS }.merge(offer)
    @conf = conf
    @received = []
    @next_id = 0
    @folder = Dir.mktmpdir
    launch(source, { "POLYBOLT_CHILD" => "1", "LC_ALL" => "C" }.merge(env))
  end

  def shake_hands
    context = { "componentid" => "subject", "taskid" => 3, "stream->outputfields" => OUTPUTS,
                "source->stream->fields" => FIELDS, "polybolt" => @offer }.compact
    handshake = { "pidDir" => @folder, "conf" => @conf, "context" => context }
    write(@offer ? "#{JSON.generate(handshake)}\nend\n" : encode(handshake))
    @answer = patiently { @offer ? read_json : read_message }
    @framed = @answer&.key?("polybolt")
    self
  end

  def write(bytes) = @input.write(bytes)
  def open_gate = @gate.puts
  def tell(message) = write(encode(message))
  def tick = tell("op" => "tick", "id" => take_ids(1))

  def encode(message)
    body = @codec == "json" ? JSON.generate(message, max_nesting: false) : message.to_msgpack
    return [body.bytesize].pack("N") + body.b if @framed

    @codec == "json" ? "#{body}\nend\n" : body
  end

  # Sends the tuples from another thread, since the child may not read before it has been read.
  def tuples(*tuples, **extra)
    bytes = encode(tuples_frame(tuples).merge(extra))
    earlier = @writer
    @writer = Thread.new { earlier&.join.then { write(bytes) } }
    @writer.join if bytes.bytesize < 4096
    self
  end

  def tuples_frame(tuples)
    { "op" => "tuples", "source" => "source", "stream" => "default", "task" => 2, "id" => take_ids(tuples.size),
      "tuples" => tuples }
  end

  def read = patiently { @framed ? read_frame : read_message }&.tap { |message| @received << message }

  def wait_until
    (read or raise "the output ended early: #{stderr}") until yield self
    self
  end

  # Closes the input, reads everything, and waits for the exit.
  def finish
    closer = Thread.new { @writer&.join.then { @input.close } }
    status
    closer.join
    self
  end

  def status
    nil while read
    @status ||= patiently { Process.wait2(@pid).last }
  end

  def stderr = File.read(File.join(@folder, "stderr"), encoding: "UTF-8")
  def all(key) = @received.flat_map { |report| report.fetch(key, []) }
  def last(key) = @received.reverse.find { |report| report.key?(key) }&.fetch(key)
  def emitted = all("emits").flat_map { |run| run["tuples"].map(&:first) }
  def anchors = all("emits").flat_map { |run| run["anchors"] || ([nil] * run["tuples"].size) }
  def acked = ids(all("acks"))
  def failed = ids(all("fails").flat_map { |failure| failure["ids"] })
  def errors = all("fails").map { |failure| failure["error"] }
  def handled = @received.reverse.find { |report| report.key?("read") }&.then { |it| it["handled"] || it["read"] }

  def stop
    Process.kill("KILL", @pid).then { Process.wait(@pid) } unless @status
    [@input, @output, @gate].each(&:close)
    FileUtils.remove_entry(@folder)
  end

  private

  def launch(source, env)
    (child_in, @input), (@output, child_out), (child_gate, @gate) = Array.new(3) { IO.pipe.each(&:binmode) }
    script = File.join(@folder, "component.rb").tap { |path| File.write(path, source) }
    @pid = spawn(env, RbConfig.ruby, "-w", "-I", LIB, script,
                 in: child_in, out: child_out, err: File.join(@folder, "stderr"), 3 => child_gate)
    [child_in, child_out, child_gate].each(&:close)
  end

  def patiently(&) = Timeout.timeout(PATIENCE, &)
  def take_ids(count) = (@next_id += count) - count
  def ids(ranges) = ranges.flat_map { |first, count| [*first...first + count] }
  def parse(text) = JSON.parse(text.force_encoding("UTF-8"), max_nesting: false)
  def read_json = @output.gets("\nend\n")&.then { |text| parse(text.delete_suffix("\nend\n")) }

  def read_message
    @codec == "json" ? read_json : (@unpacker ||= MessagePack::Unpacker.new(@output)).read
  rescue EOFError
    nil
  end

  def read_frame
    header = @output.read(4) or return
    body = @output.read(header.unpack1("N"))
    @codec == "json" ? parse(body) : MessagePack.unpack(body, allow_unknown_ext: true)
  end
end

# frozen_string_literal: true

require "minitest/autorun"
require_relative "../lib/polybolt/testing"
require_relative "support/fake_host"

# Starts components as real child processes.
class ProcessTest < Minitest::Test
  CODECS = %w[msgpack json].freeze
  SUBJECT = 'require "polybolt/conformance"'

  # Defines the test once for each codec.
  def self.in_each_codec(name, &)
    CODECS.each { |codec| define_method("test_#{name.tr(" ", "_")}_in_#{codec}") { instance_exec(codec, &) } }
  end

  def setup
    @hosts = []
  end

  def teardown = @hosts.each(&:stop)

  def start(source, **options) = FakeHost.new(source, **options).tap { |host| @hosts << host }.shake_hands

  def subject(name = "bolt", **options) = start(SUBJECT, env: { "POLYBOLT_SUBJECT" => name }, **options)

  # A component with this class body. `wait_at_gate` in it waits for the host's `open_gate`.
  def component(body, base: "Bolt", **options)
    start(<<~RUBY, **options)
      require "polybolt"
      GATE = IO.new(3)
      def wait_at_gate = GATE.readpartial(1)
      class Subject < Polybolt::#{base}
        #{body}
      end
      Subject.run
    RUBY
  end
end

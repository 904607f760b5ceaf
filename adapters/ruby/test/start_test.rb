# frozen_string_literal: true

require "open3"
require_relative "helper"

class StartTest < ProcessTest
  NOISY = <<~RUBY
    print "buffered "
    require "polybolt"
    print "loaded "
    class Noisy < Polybolt::Bolt
      def process(_tuple)
        STDOUT.print "handler "
        system "echo child; cat"
        system RbConfig.ruby, "-I", $LOAD_PATH.first, "-rpolybolt", "-e", "print ENV.key?('POLYBOLT_CHILD')"
        emit [$stdin.read]
      end
    end
    Noisy.run
  RUBY

  NO_MSGPACK = <<~RUBY.freeze
    Object.prepend(Module.new { def require(name) = name == "msgpack" ? raise(LoadError) : super })
    #{SUBJECT}
  RUBY

  def ruby(source, stdin_data: "")
    Open3.capture3({ "POLYBOLT_CHILD" => nil }, RbConfig.ruby, "-w", "-I", FakeHost::LIB, "-e", source, stdin_data:)
  end

  def test_nothing_printed_reaches_the_wire_and_nothing_else_reads_it
    ["1", nil].each do |mark|
      host = start(NOISY, env: { "POLYBOLT_CHILD" => mark }).tuples([1, 2]).tuples([1, 2]).finish

      assert_equal [["", ""], "buffered loaded #{"handler child\nfalse" * 2}"], [host.emitted, host.stderr]
    end
  end

  def test_requiring_the_library_leaves_standard_output_alone
    assert_equal ["hello", ""], ruby('require "polybolt"; require "polybolt/testing"; print "hello"').first(2)
  end

  def test_json_is_chosen_when_the_msgpack_gem_is_missing
    host = start(NO_MSGPACK, codec: "json", offer: { "codecs" => %w[msgpack json] }).tuples(%w[echo a]).finish

    assert_equal ["json", ["a"]], [host.answer.dig("polybolt", "codec"), host.emitted]
  end

  def test_a_msgpack_handshake_without_the_gem_says_what_to_install
    host = start(NO_MSGPACK, offer: nil)

    assert_equal 1, host.status.exitstatus
    assert_match(/install the msgpack gem/, host.stderr)
  end

  def test_an_unknown_version_gets_the_plain_answer
    assert_equal ["pid"], subject(offer: { "versions" => [99] }).answer.keys
  end

  def test_a_bolt_run_as_a_spout_says_so
    host = subject(offer: { "role" => "spout" })

    assert_equal 1, host.status.exitstatus
    assert_match(/this is a bolt, but the topology runs it as a spout/, host.stderr)
  end

  def test_input_that_is_no_handshake_is_one_line_that_quotes_none_of_it
    { "" => /no host/, "[1]\nend\n" => /not a handshake/, "{secret\nend\n" => /not JSON/,
      "{\"secret" => /middle of a message/ }.each do |stdin_data, pattern|
      _, errors, status = ruby(SUBJECT, stdin_data:)

      assert_equal [1, 1], [status.exitstatus, errors.lines.size]
      assert_match pattern, errors
      refute_match(/secret/, errors)
    end
  end

  def test_an_error_in_prepare_ends_the_process_before_it_is_ready
    host = component("def prepare(conf, _context) = raise(conf['why'])", conf: { "why" => "no model" })

    assert_equal [1, nil], [host.status.exitstatus, host.last("ready")]
    assert_match(/no model/, host.stderr)
  end
end

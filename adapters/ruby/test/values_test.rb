# frozen_string_literal: true

require_relative "helper"

class ValuesTest < ProcessTest
  class Echo < Polybolt::Bolt
    def process(tuple) = emit([tuple[:value]])
  end

  class Constant < Polybolt::Bolt
    def initialize(value) # rubocop:disable Lint/MissingSuper -- a bolt needs none
      @value = value
    end

    def process(_tuple) = emit([@value])
  end

  EDGES = [nil, true, false, 0, -2**63, (2**64) - 1, (2**53) + 1, 1.0, -0.0, 1e300, 5e-324, 1_413_404_322.1652811,
           Float::NAN, Float::INFINITY, -Float::INFINITY, "", "é漢😀\u2028\0\n\"\\", "\nend\n", "".b, "\xFF\0".b, "a".b,
           [], {}, { "$bytes" => "text" }, { "$map" => { "$float" => Float::NAN } }, { "$bytes" => 1, "b" => 2 },
           (1..64).reduce(1) { |inner, _| { "$map" => inner } }].freeze

  # Tells apart what `==` does not: 1 and 1.0, 0.0 and -0.0, text and bytes.
  def exact(value) = value.to_msgpack

  def generate(random, depth = 0)
    case random.rand(depth < 3 ? 7 : 5)
    when 5 then Array.new(random.rand(4)) { generate(random, depth + 1) }
    when 6 then %w[$bytes $map a é].sample(random.rand(3), random:).to_h { |key| [key, generate(random, depth + 1)] }
    else generate_flat(random)
    end
  end

  def generate_flat(random)
    case random.rand(5)
    when 0 then EDGES[0..-2].sample(random:)
    when 1 then random.rand((-2**63)...(2**64))
    when 2 then random.bytes(8).unpack1("G").then { |float| float.nan? ? 0.5 : float }
    when 3 then random.bytes(random.rand(9))
    else Array.new(random.rand(6)) { random.rand(0xD800) }.pack("U*")
    end
  end

  def send_value(value, codec)
    Polybolt::Testing::BoltHarness.new(Constant.new(value), codec:, outputs: [:out]).feed(any: 1)
  end

  in_each_codec "every value comes back exactly" do |codec|
    random = Random.new(7)
    values = EDGES + Array.new(500) { generate(random) }
    harness = Polybolt::Testing::BoltHarness.new(Echo.new, codec:).feed(*values.map { |value| { value: } })

    assert_equal(values.map { |value| exact([value]) }, harness.emitted.map { |tuple| exact(tuple) })
  end

  in_each_codec "symbols and other encodings become text" do |codec|
    value = [:a, { b: 1 }, "é".encode("ISO-8859-1"), "é".encode("UTF-16LE"), "é".dup.force_encoding("US-ASCII")]

    assert_equal exact([[["a", { "b" => 1 }, "é", "é", "é"]]]), exact(send_value(value, codec).emitted)
  end

  in_each_codec "what is not a value fails with the field's name" do |codec|
    { "\xFF" => /not valid UTF-8/, "\xED\xA0\x80" => /not valid UTF-8/, 10**4096 => /4096 characters/,
      "\x82".dup.force_encoding("Shift_JIS") => /no form in UTF-8/, 1r => /Rational/, { 1 => 2 } => /not Integer/,
      { "a".b => 1 } => /binary String/, { "a" => 1, a: 2 } => /same text/,
      (0..64).reduce(1) { |inner, _| [inner] } => /64 deep/ }.each do |value, pattern|
      assert_match(/field 'out'.*#{pattern}/, send_value(value, codec).failures.first.error)
    end
  end

  def test_json_forms_on_the_wire_are_those_of_the_protocol
    values = [{ "$bytes" => "AP8=" }, { "$float" => "-Infinity" }, { "$map" => { "$bytes" => "text" } }, "é"]
    host = subject(codec: "json").tuples(*values.flat_map { |value| [["kind", value], ["echo", value]] }).finish

    assert_equal %w[bytes float map text].zip(values).flatten, host.emitted
  end

  def test_invalid_text_in_msgpack_stays_text_for_the_host_to_refuse
    host = component('def process(_) = emit(["\xFF"])').tuples([1, 2]).finish

    assert_equal([[Encoding::UTF_8, [255]]], host.emitted.map { |text| [text.encoding, text.bytes] })
  end
end

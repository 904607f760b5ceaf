# frozen_string_literal: true

require "bigdecimal"
require_relative "helper"

class DecimalsTest < ProcessTest
  # These two share one float, whose own shortest digits are those of ROUNDED.
  LOW = BigDecimal("90071992547409.93")
  HIGH = BigDecimal("90071992547409.935")
  ROUNDED = BigDecimal("90071992547409.94")

  def bolt(base = Polybolt::Bolt, &) = Class.new(base, &).new

  # What a handler emits for one record, with each number as the text of its digits.
  def through(record, codec, outputs: nil, &handler)
    subject = bolt { define_method(:process) { |tuple| emit handler.call(tuple) } }
    harness = Polybolt::Testing::BoltHarness.new(subject, codec:, outputs:).feed(record)

    assert_empty harness.failures
    digits(harness.emitted.first)
  end

  def digits(value)
    case value
    when Array then value.map { |item| digits(item) }
    when Hash then value.transform_values { |item| digits(item) }
    when Numeric then BigDecimal(value.to_s).to_s("F")
    else value
    end
  end

  in_each_codec "a decimal is a Float, before and after it is emitted" do |codec|
    seen = nil
    emitted = through({ order: { "price" => LOW } }, codec) { |tuple| [seen = tuple[:order]] }

    assert_equal digits([{ "price" => LOW }]), emitted
    assert_same LOW.to_f, seen["price"]
  end

  in_each_codec "the digits follow a value into other containers" do |codec|
    emitted = through({ order: { "prices" => [1.5, LOW] } }, codec) { |it| [{ most: [it[:order]["prices"].max] }] }

    assert_equal digits([{ "most" => [LOW] }]), emitted
  end

  in_each_codec "numbers that share a float are told apart by key and by field" do |codec|
    copied = through({ order: { "a" => LOW, "b" => HIGH } }, codec) { |it| [it[:order].transform_keys(&:to_sym)] }
    swapped = through({ a: LOW, b: HIGH }, codec, outputs: %i[b a]) { |tuple| [tuple[:b], tuple[:a]] }

    assert_equal digits([[{ "a" => LOW, "b" => HIGH }], [HIGH, LOW]]), [copied, swapped]
  end

  in_each_codec "a float that may be either of two numbers gets the digits of neither" do |codec|
    assert_equal digits([[ROUNDED, ROUNDED]]), through({ list: [LOW, HIGH] }, codec) { |it| [it[:list].reverse] }
    assert_equal digits([[ROUNDED]]), through({ list: [LOW, HIGH] }, codec) { |it| [it[:list].tap(&:shift)] }
  end

  in_each_codec "a changed value loses the digits of the old one" do |codec|
    emitted = through({ order: { "price" => LOW } }, codec) { |it| [it[:order].tap { |order| order["price"] = 2.5 }] }

    assert_equal [{ "price" => "2.5" }], emitted
  end

  in_each_codec "exact reads every sort of number" do |codec|
    record = { top: LOW, order: { "all" => [HIGH, 0.1, 2**70, "2.50"] } }
    emitted = through(record, codec) do |tuple|
      [tuple.exact(:top), tuple.exact(:order, "absent", 0), *(0..3).map { |index| tuple.exact(:order, "all", index) }]
    end

    assert_equal digits([LOW, nil, HIGH, 0.1, 2**70, 2.5]), emitted
  end

  in_each_codec "an emit from a batch has the digits of its anchor" do |codec|
    subject = bolt(Polybolt::BatchingBolt) do
      def process_batch(_key, tuples) = tuples.each { |tuple| emit [tuple[:price]], anchors: tuple }
    end
    harness = Polybolt::Testing::BoltHarness.new(subject, codec:).feed({ price: LOW }, { price: HIGH }).flush

    assert_equal digits([[LOW], [HIGH]]), digits(harness.emitted)
  end

  EMITS = <<~RUBY
    def process(tuple)
      require "bigdecimal"
      emit [tuple[:arg] == "large" ? 2**70 : BigDecimal(tuple[:arg])]
    end
  RUBY

  def test_big_decimals_and_large_integers_go_out_as_ext_values_in_order
    sent = %w[19.9 large -Infinity 1e200].map { |text| ["emit", text] }
    host = component(EMITS, offer: { "decimals" => true }).tuples(*sent).finish
    first, large, last = ["19.9", (2**70).to_s, "0.1e201"].map { |text| MessagePack::ExtensionValue.new(1, text) }

    assert_equal [first, large, -Float::INFINITY, last], host.emitted
  end

  in_each_codec "a host that offers no decimals is sent none" do |codec|
    host = component(EMITS, codec:).tuples(%w[emit 19.9], %w[emit large]).finish

    assert_equal [[], [0, 1]], [host.emitted, host.failed]
    host.errors.each { |error| assert_match(/field 'out'.*this host carries no decimals/, error) }
  end

  in_each_codec "Storm is sent no decimals" do |codec|
    host = component(EMITS, codec:, offer: nil)
    %w[19.9 large].each do |arg|
      host.tell("id" => arg, "comp" => "source", "stream" => "default", "task" => 2, "tuple" => ["emit", arg])
    end

    assert_equal(%w[error fail error fail], host.finish.received.map { |message| message["command"] })
    assert_match(/this host carries no decimals/, host.received.first["msg"])
  end
end

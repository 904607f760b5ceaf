# frozen_string_literal: true

# A spout and a bolt on Storm's own storm.rb. Argument: the class.

require "json"
require "./storm"

class Sentences < Storm::Spout
  def open(_conf, context)
    @name = context["componentid"]
    @sentences = JSON.parse(File.read("sentences.json", encoding: "UTF-8"))
    @waiting = @sentences.each_index.to_a
  end

  def nextTuple # rubocop:disable Naming/MethodName
    number = @waiting.shift
    number ? emit([@sentences[number]], id: number) : sleep(0.02)
  end

  def ack(number)
    record("ack", number)
  end

  def fail(number)
    record("fail", number)
    @waiting << number
  end

  def record(kind, number)
    File.write("journal/#{Process.pid}.jsonl", "#{[@name, kind, number].to_json}\n", mode: "a")
  end
end

class Split < Storm::Bolt
  def process(tuple)
    sentence = tuple.values.first
    if sentence == "fails once" && !@has_failed
      @has_failed = true
      return self.fail(tuple)
    end
    sentence.split.each { |word| emit([word], anchors: [tuple]) }
    ack(tuple)
  end
end

Object.const_get(ARGV.first).new.run

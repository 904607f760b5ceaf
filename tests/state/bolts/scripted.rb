# frozen_string_literal: true

require "polybolt"

# Does as each tuple says, like its namesake in scripted.py.
class Scripted < Polybolt::KeyedBolt
  def process(tuple, state)
    return collect(tuple[:n], state) if tuple[:do] == "collect"

    (state.value ||= []) << tuple[:n]
    emit [*state.key, "tuple", tuple.time, state.value]
    obey(tuple[:do], tuple[:n], state)
    go_wrong(tuple[:do], tuple[:n], state)
  end

  def on_timer(name, state)
    emit [*state.key, name, state.time, state.value]
    raise "poison" if name == "poison_timer"
  end

  private

  def collect(number, state)
    state.list("all") << number
    state.map("last")[number % 3] = number
  end

  def obey(order, number, state)
    case order
    when "timer", "poison_timer" then state.set_timer(order, number)
    when "cancel" then state.cancel_timer("timer")
    when "clear" then state.clear
    when "read" then emit [*state.key, "read", state.time, [state.list("all").to_a, state.map("last").to_a]]
    end
  end

  def go_wrong(order, number, state)
    case order
    when "poison"
      state.list("all") << number
      raise "poison"
    when "flaky" then raise "flaky" if first?(order)
    when "crash" then exit!(3) if first?(order)
    when "large" then state.value << ("x" * 3_000_000)
    end
  end

  def first?(event) = !File.exist?(event) && File.write(event, "").zero?
end

# Adds up each window's numbers.
class Sum < Polybolt::WindowBolt
  def init = 0
  def add(total, tuple) = total + tuple[:n]
  def merge(first, second) = first + second
  def result(total, window) = emit [*window.key, window.start, window.end, total]
end

(ARGV.first == "keyed" ? Scripted : Sum).run

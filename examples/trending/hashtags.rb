# frozen_string_literal: true

require "polybolt"

# Emits each hashtag of a tweet, in lower case.
class Hashtags < Polybolt::Bolt
  HASHTAG = %r{(?<![\p{Word}&/])\#(\p{Word}+)}
  TIMES = (0...(2**53))

  # A state's error would replay its batch for ever, so a bad tweet is stopped here.
  def process(tuple)
    user, text, time = tuple.values
    raise Polybolt::Reject, "a tweet needs `user` and `text`, as text" unless [user, text].all?(String)
    raise Polybolt::Reject, "a tweet needs `ts`, in epoch milliseconds" unless time.is_a?(Integer) && TIMES.cover?(time)

    text.unicode_normalize.downcase.scan(HASHTAG).flatten.grep(/\p{L}/).uniq.each { |tag| emit [user, tag, time] }
  end
end

Hashtags.run if $PROGRAM_NAME == __FILE__

# frozen_string_literal: true

require "polybolt"

# Emits each hashtag of a tweet, in lower case.
class Hashtags < Polybolt::Bolt
  HASHTAG = %r{(?<![\p{Word}&/])\#(\p{Word}+)}

  def process(tuple)
    user, text = tuple.values
    raise Polybolt::Reject, "a tweet needs `user` and `text`, as text" unless [user, text].all?(String)

    text.unicode_normalize.downcase.scan(HASHTAG).flatten.grep(/\p{L}/).uniq.each { |tag| emit [user, tag] }
  end
end

Hashtags.run if $PROGRAM_NAME == __FILE__

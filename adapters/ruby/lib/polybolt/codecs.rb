# frozen_string_literal: true

module Polybolt
  # The two encodings. Each loads when it is chosen, and an instance serves one thread at a time.
  module Codecs
    autoload :Json, File.expand_path("codecs/json", __dir__)
    autoload :Msgpack, File.expand_path("codecs/msgpack", __dir__)

    class << self
      # @return [Json, Msgpack, nil] a new codec, or nil if the name is unknown or its gem is missing
      def find(name)
        case name
        when "json" then Json.new
        when "msgpack" then Msgpack.new if msgpack?
        end
      end

      def msgpack?
        require "msgpack"
        true
      rescue LoadError
        false
      end
    end
  end
end

# frozen_string_literal: true

module Polybolt
  VERSION = "0.1.0"
end

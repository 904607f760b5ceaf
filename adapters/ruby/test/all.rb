# frozen_string_literal: true

Dir.glob("*_test.rb", base: __dir__).each { |file| require_relative file }

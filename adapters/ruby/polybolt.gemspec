# frozen_string_literal: true

require_relative "lib/polybolt/version"

Gem::Specification.new do |spec|
  spec.name = "polybolt"
  spec.version = Polybolt::VERSION
  spec.summary = "Bolts and spouts in Ruby, for polybolt and Apache Storm"
  spec.description = "Write stream processors in Ruby for the polybolt host or Apache Storm, and test them with " \
                     "no host. It needs only the standard library, and uses the msgpack gem when it is installed."
  spec.authors = ["The polybolt project"]
  spec.license = "Apache-2.0"
  spec.required_ruby_version = ">= 3.1"
  spec.metadata["rubygems_mfa_required"] = "true"

  spec.files = Dir.glob(%w[lib/**/*.rb sig/**/*.{rbs,yaml} README.md], base: __dir__)
  spec.bindir = "exe"
  spec.executables = ["polybolt-ruby-conformance"]
end

# frozen_string_literal: true

require "open3"
require_relative "helper"

class PackageTest < Minitest::Test
  ROOT = File.expand_path("..", __dir__)

  def run!(*command, env: {}, **options)
    output, status = Open3.capture2e({ "RUBYLIB" => nil }.merge(env), RbConfig.ruby, *command, **options)

    assert_predicate status, :success?, output
    output
  end

  def gem!(*arguments, **options)
    run!("-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", *arguments, **options)
  end

  def test_the_gem_builds_installs_and_runs_by_itself
    Dir.mktmpdir do |folder|
      gem!("build", "polybolt.gemspec", "--output", "#{folder}/polybolt.gem", chdir: ROOT)
      gem!("install", "--local", "--no-document", "--install-dir", folder, "polybolt.gem", chdir: folder)
      handshake = "#{JSON.generate(pidDir: folder, conf: { "conformance.greet" => true }, context: {})}\nend\n"
      output = run!("#{folder}/bin/polybolt-ruby-conformance", env: { "GEM_PATH" => folder }, stdin_data: handshake)

      assert_includes output, '"tuple":["started"]'
    end
  end

  # Each sample starts with its file's name, and those named *_test.rb test the others.
  def test_the_samples_in_the_readme_pass_their_own_tests
    samples = File.read("#{ROOT}/README.md", encoding: "UTF-8").scan(/^```ruby\n(.*?)^```/m).flatten
    names = samples.map { |sample| sample[/\A# (\w+\.rb)$/, 1] or flunk "a sample has no file name:\n#{sample}" }
    Dir.mktmpdir do |folder|
      names.zip(samples) { |name, sample| File.write("#{folder}/#{name}", sample) }
      output = run!("-w", "-I", FakeHost::LIB, "-e", "Dir['./*.rb'].each { |file| require file }", chdir: folder)

      assert_match(/^#{samples.join.scan("def test_").size} runs, .* 0 failures, 0 errors, 0 skips/, output)
      refute_match(/warning/, output)
    end
  end
end

# frozen_string_literal: true

# Prints the ten tags that are trending most.

require "sqlite3"

path = File.expand_path(ENV.fetch("TRENDS_DB", "trends.db"), __dir__)
abort "there is no #{path}: run the topology first" unless File.exist?(path)

database = SQLite3::Database.new(path, readonly: true)
database.busy_timeout = 20_000
database.execute("SELECT tag, rate FROM trends ORDER BY rate DESC, tag LIMIT 10") do |tag, rate|
  puts format("%<rate>6.2f a minute  #%<tag>s", rate:, tag:)
end

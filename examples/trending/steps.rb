# frozen_string_literal: true

# Event time in 5-second steps, numbered from the epoch.
module Steps
  MILLISECONDS = 5000
  PER_MINUTE = 60_000 / MILLISECONDS
  PER_HOUR = 60 * PER_MINUTE

  # How far a tweet may lag behind an earlier one of its partition.
  GRACE_MILLISECONDS = 5000

  def self.of(time) = time / MILLISECONDS

  # The first step that may still get tweets. All before it are final.
  def self.first_open(batch) = of(batch.watermark - GRACE_MILLISECONDS)
end

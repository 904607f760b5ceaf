# frozen_string_literal: true

require_relative "polybolt/stdio"

# The host marks its children, so that nothing loaded after this line can print on the wire.
# The mark is removed because this process's own children are not components.
Polybolt::Stdio.claim if ENV.delete("POLYBOLT_CHILD") == "1"

require_relative "polybolt/version"
require_relative "polybolt/errors"
require_relative "polybolt/bolt"
require_relative "polybolt/batching_bolt"
require_relative "polybolt/spout"
require_relative "polybolt/aggregator"
require_relative "polybolt/state"
require_relative "polybolt/keyed_bolt"
require_relative "polybolt/window_bolt"

# Bolts and spouts for polybolt and Apache Storm. Start at {Bolt}.
module Polybolt
  autoload :HostLogger, File.expand_path("polybolt/host_logger", __dir__)
  autoload :Topology, File.expand_path("polybolt/topology", __dir__)
end

"""Six queries of the Nexmark benchmark: the events, the right answers, and our topologies."""

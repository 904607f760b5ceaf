"""Black-box tests of the binary against a real Kafka broker."""

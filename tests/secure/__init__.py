"""Tests against a real broker that wants TLS, certificates, passwords or tokens."""

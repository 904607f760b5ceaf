"""Hosts behind a proxy that delays, throttles or drops one kind of request."""

"""Kills bolts, the host and the broker while records flow, then checks what was written."""

"""Replicates real databases through real Debezium. It has a target of its own, `make debezium`."""

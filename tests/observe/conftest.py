from playwright.sync_api import expect

from tests.host.conftest import given, start_endless

__all__ = ["given", "start_endless"]

expect.set_options(timeout=60_000)

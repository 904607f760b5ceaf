from tests.host.conftest import given, start_endless

__all__ = ["given", "start_endless"]

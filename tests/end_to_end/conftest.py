from tests.end_to_end.services import cli

__all__ = ["cli"]

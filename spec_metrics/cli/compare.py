"""`spec-metrics compare`."""


def compare() -> None:
    raise NotImplementedError

"""`spec-metrics sample`."""


def sample() -> None:
    raise NotImplementedError

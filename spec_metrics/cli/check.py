"""`spec-metrics check`."""


def check() -> None:
    raise NotImplementedError

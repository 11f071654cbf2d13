"""The report's size and drawing time as strata grow: python -m benchmarks.report_size"""

import tempfile
import time
from pathlib import Path

from tests.report_cases import large


def measure(n_strata: int, file: Path) -> tuple[float, float]:
    result = large(n_models=12, n_strata=n_strata)
    started = time.process_time()
    result.report(file)
    return time.process_time() - started, file.stat().st_size / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "report.html"
        measure(28, file)  # Imports Matplotlib and finds the fonts.
        few, _ = measure(28, file)
        seconds, megabytes = measure(2000, file)
    print(f"12 models, 2,000 strata: {megabytes:.1f} MB, {seconds:.1f} s of CPU")
    print(f"{seconds / few:.1f} times as long as with 28 strata")


if __name__ == "__main__":
    main()

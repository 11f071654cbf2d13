"""An output on a file system that refuses hard links."""

import errno
import os
import shutil
import sys

import pytest

from tests.support.processes import COMMAND, execute, settings_file


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="Needs cc on Linux")
@pytest.mark.parametrize("code", [errno.ENOTSUP, errno.ENOSPC], ids=errno.errorcode.get)
@pytest.mark.long
def test_a_failed_commit_names_its_cause(tmp_path, code):
    # Mounting a bucket takes privileges, so the C library gives the answer that a mount would.
    source, library = tmp_path / "links.c", tmp_path / "links.so"
    source.write_text(f"#include <errno.h>\nint linkat() {{ errno = {code}; return -1; }}\n")
    execute("cc", "-shared", "-fPIC", "-o", library, source)
    (tmp_path / "rows.csv").write_text("prediction,label\n1,1\n0,1\n")
    job = settings_file(tmp_path, source="rows.csv", output="./results", design="random")
    variables = {"LD_PRELOAD": library, "SPEC_METRICS_ENGINE": "local"}
    done = execute(*COMMAND, "run", job, cwd=tmp_path, expect=2, **variables)
    message = " ".join(done.stderr.split())
    assert "`output`" in message and os.strerror(code) in message
    for words in ("hard links", "Write to a folder on a local disk"):
        assert (words in message) == (code == errno.ENOTSUP)

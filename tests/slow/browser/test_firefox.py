"""The report in Firefox, through its Marionette port, as Playwright drives only its own build."""

import json
import shutil
import socket
import subprocess
import time

import pytest

from tests.support.browser import COPY_ROWS, FIND_FAULTS, assert_rows_paste
from tests.support.processes import free_port
from tests.support.report_cases import nightly

# A proxy on a closed port of loopback keeps the browser's own requests on this machine.
OFFLINE = {
    "network.proxy.type": 1,
    "network.dns.disabled": True,
    "network.proxy.socks": "127.0.0.1",
}
AS_IN_PRINT = """() => {
  for (const rule of document.styleSheets[0].cssRules) {
    if (rule.media?.mediaText === "print") rule.media.mediaText = "all";
  }
  return [...document.querySelectorAll("tr")].every(row => row.checkVisibility());
}"""


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "This test needs Firefox on PATH."
    port = free_port()
    preferences = OFFLINE | {"marionette.port": port, "network.proxy.socks_port": free_port()}
    (tmp_path / "user.js").write_text(
        "".join(f'user_pref("{key}", {json.dumps(x)});\n' for key, x in preferences.items())
    )
    command = [program, "--headless", "--marionette", "--profile", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process, socket.socket() as link:
        try:
            for _ in range(600):
                if not link.connect_ex(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            stream = link.makefile("rb")

            def received():
                return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1), b":")))))

            def call(name, **arguments):
                message = json.dumps([0, 1, f"WebDriver:{name}", arguments]).encode()
                link.sendall(b"%d:%s" % (len(message), message))
                _, _, error, result = received()
                assert error is None, error
                return result.get("value")

            received()
            call("NewSession")
            yield call
        finally:
            process.kill()


def test_the_page_is_laid_out_copies_and_prints(firefox, tmp_path):
    def run(function):
        return firefox("ExecuteScript", script=f"return ({function})()", args=[])

    firefox("Navigate", url=nightly().report(tmp_path / "report.html").as_uri())
    assert not run("() => [...document.querySelectorAll('tr')].every(r => r.checkVisibility())")
    assert run(AS_IN_PRINT)
    firefox("Refresh")
    run("() => document.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in (500, 700, 1280):
        firefox("SetWindowRect", width=width, height=800)
        assert run(FIND_FAULTS) == [], f"at {width} pixels"
    assert_rows_paste(run(COPY_ROWS), "current|candidate|coin")

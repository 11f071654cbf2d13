"""A failed gate's message, against mock servers on loopback."""

import json
import logging
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from apprise import Apprise
from apprise.plugins.slack import NotifySlack
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli import task
from spec_metrics.cli.main import app

pytestmark = pytest.mark.local_only

SECRET = "s3cretT0ken"
HOSTILE = "<!channel> @here [a](https://x.test) *b*"
FAILING = {"metric": "sensitivity", "at_least": 0.95}


@pytest.fixture
def server(monkeypatch):
    mock = SimpleNamespace(bodies=[], status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            mock.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(mock.status)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        mock.address = f"127.0.0.1:{http.server_port}"
        monkeypatch.setenv("SPEC_METRICS_NOTIFY", f"json://{mock.address}/{SECRET}")
        monkeypatch.setenv("no_proxy", "*")
        yield mock
        http.shutdown()


@pytest.fixture(scope="module")
def job(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("notify")
    rows = pd.DataFrame({"label": [1, 1, 0, 0] * 100, "prediction": [1, 0, 0, 0] * 100})
    settings = {"design": "random", "model": "judge", "output": str(folder / "out")}
    sm.run(rows.assign(judge=HOSTILE), spark=spark, **settings)
    gates = [FAILING, {"metric": "corrected_prevalence", "at_most": 0.1}]
    (folder / "job.yaml").write_text(yaml.safe_dump(settings | {"gates": gates}))
    return folder / "job.yaml"


def gate(job):
    return CliRunner().invoke(app, ["gate", str(job), "--notify"])


def test_two_failed_gates_give_one_message_that_says_what_to_do(job, server):
    assert gate(job).exit_code == 3
    (sent,) = server.bodies
    assert (sent["type"], sent["title"]) == ("failure", f"spec-metrics: a gate failed in {job}")
    assert re.search("is 50.0%.*The judge is at fault.*spec-metrics misjudged", sent["message"])
    assert "The traffic is at fault" in sent["message"]


def test_a_name_pings_nobody_and_links_nowhere_in_slack(job, server, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{server.address}")
    url = "slack://TAAAAAAAA/BAAAAAAAA/synthetic"
    service = Apprise.instantiate(url)
    assert (service.mode, service.webhook_url) == ("hook", f"http://{server.address}")
    monkeypatch.setenv("SPEC_METRICS_NOTIFY", url)
    assert sm.gate(job, notify=True).warnings == ()
    (text,) = [own["text"] for sent in server.bodies for own in sent["attachments"]]
    assert "channel" in text
    assert not re.search(r"[<@*\[]|://|&lt;", text)


def test_gates_that_pass_send_nothing(job, server):
    assert sm.gate(job, notify=True, gates=[FAILING | {"at_least": 0.1}])
    assert server.bodies == []


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (None, "The message was not sent to URL 1 of 1"),
        (f"nonsense://{SECRET}", "is not one that Apprise knows"),
        ("", "SPEC_METRICS_NOTIFY is not set"),
    ],
)
def test_a_failed_send_is_reported_without_the_url(job, server, monkeypatch, caplog, url, words):
    server.status = 500
    if url is not None:
        monkeypatch.setenv("SPEC_METRICS_NOTIFY", url)
    with caplog.at_level(logging.DEBUG):
        done = gate(job)
    assert (done.exit_code, words in done.stderr) == (3, True)
    stored = b"".join(file.read_bytes() for file in job.parent.rglob("*") if file.is_file())
    assert SECRET not in done.output + caplog.text + stored.decode("latin-1")


def test_a_missing_result_is_sent_too(job, server, tmp_path):
    assert not sm.gate(job, notify=True, output=tmp_path / "typo")
    assert "There is no stored result" in server.bodies[0]["message"]


def test_a_databricks_task_takes_the_urls_from_a_secret(job, server, monkeypatch):
    urls = {("alerts", "urls"): f"json://{server.address}/"}
    secrets = SimpleNamespace(get=lambda *name: urls[name])
    runtime = SimpleNamespace(dbutils=SimpleNamespace(secrets=secrets))
    monkeypatch.setitem(sys.modules, "databricks.sdk.runtime", runtime)
    monkeypatch.setenv("SPEC_METRICS_NOTIFY", "")
    monkeypatch.setattr(sys, "argv", ["task", "gate", str(job), "--notify-secret=alerts/urls"])
    with pytest.raises(sm.GateFailed):
        task.main()
    assert len(server.bodies) == 1

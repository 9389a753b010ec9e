"""Addresses, tokens, TLS and failover."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pytest
import ridgeline
from conftest import Server, run
from ridgeline import Client


@pytest.mark.parametrize(
    "url",
    ["127.0.0.1:7440", "ftp://127.0.0.1", "http://127.0.0.1:x", "http://[", "http://127.0.0.1:1,"],
)
def test_what_is_no_url_is_refused(url: str) -> None:
    with pytest.raises(ridgeline.InvalidInput, match="not a URL"):
        Client(url, "token")


def test_plain_http_off_loopback_is_refused_before_any_call() -> None:
    with pytest.raises(ridgeline.InvalidInput, match="use https"):
        Client("http://ridgeline.invalid:7440", "token")


@pytest.mark.parametrize("token", ["", "wrong", "two\nlines"])
def test_a_bad_token_stops_a_batch(server: Server, prints: Path, token: str) -> None:
    for method in (Client.search, Client.enroll):
        with pytest.raises(ridgeline.NotAllowed, match="token"):
            method(Client(server.url, token), prints / "gallery")


def test_tls_needs_the_right_authority(start: Callable[..., Server], tmp_path: Path) -> None:
    [certs] = run("cluster", "certs", "--out", tmp_path / "certs")
    server = start("data", "--api-tls", certs["tls"])
    assert server.url.startswith("https://")
    with pytest.raises(ridgeline.NotFound):
        Client(server.url, server.token, ca=certs["ca"], gallery="none").status()
    with pytest.raises(ridgeline.Unavailable, match="ca.crt"):
        Client(server.url, server.token).status()


def test_an_enrolment_goes_on_at_the_next_server(
    start: Callable[..., Server], prints: Path, tmp_path: Path
) -> None:
    first = start("first")
    shutil.copy(tmp_path / "first/admin.token", tmp_path / "token")
    second = start("second", "--admin-token-file", tmp_path / "token")
    client = Client(f"{first.url}, {second.url}", first.token)
    files = sorted((prints / "gallery").iterdir())
    inputs = [ridgeline.Input(files[number % 4], f"s-{number}") for number in range(16)]

    rows = client.enroll(inputs, progress=lambda done, _: first.process.kill())
    assert [(row.subject, row.status) for row in rows] == [
        (file.subject, "added") for file in inputs
    ]
    assert "s-15" in [found.subject for found in client.prints()]

    with pytest.raises(ridgeline.Unavailable, match="is unavailable") as stopped:
        client.enroll(inputs, finger=2, progress=lambda done, _: second.process.kill())
    assert 1 <= len(stopped.value.done) < 16

"""The way to the servers: addresses, TLS, the token, failover and retries."""

import ipaddress
import os
import time
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import grpc

from .errors import Error, InvalidInput, NotAllowed, Overloaded, Unavailable, of_status

T = TypeVar("T")

MAX_OVERLOAD_SECONDS = 60
MAX_BREAKS = 3


class Retries:
    """Decides whether a failed call is tried again. Every call of the API is safe to repeat."""

    def __init__(self, servers: int) -> None:
        self._breaks_left = max(MAX_BREAKS, servers)
        self._pause = 0.05
        self._waited = 0.0

    def pause_or_raise(self, error: Error) -> None:
        if isinstance(error, Unavailable) and self._breaks_left:
            self._breaks_left -= 1
        elif not isinstance(error, Overloaded) or self._waited > MAX_OVERLOAD_SECONDS:
            raise error
        time.sleep(self._pause)
        self._waited += self._pause
        self._pause = min(2 * self._pause, 2.0)


class Link:
    """Stands in for the channel of a generated stub."""

    def __init__(
        self, servers: str, token: str, ca: str | os.PathLike[str] | None, timeout: float | None
    ) -> None:
        token = token.strip()
        if not token:
            raise NotAllowed("the server needs a token: pass one, or set RIDGELINE_TOKEN")
        if not (token.isascii() and token.isprintable()):
            raise NotAllowed("the token is not one line of plain text")
        self._authorization = ("authorization", f"Bearer {token}")
        self._timeout = timeout
        self._urls = [url.strip() for url in servers.split(",")]
        silence_seconds = 3 if len(self._urls) > 1 else 20
        self._channels = [_channel(url, ca, silence_seconds) for url in self._urls]
        self._turn = 0

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def retries(self) -> Retries:
        return Retries(len(self._channels))

    def unary_unary(self, method: str, **codec: Any) -> Callable[..., Any]:
        def once(request: Any, **options: Any) -> Any:
            turn = self._turn
            try:
                call = self._channels[turn].unary_unary(method, **codec)
                return call(request, **self._options({"timeout": self._timeout} | options))
            except grpc.RpcError as failure:
                raise self._failed(turn, failure) from None

        return lambda request, **options: self._retried(partial(once, request, **options))

    def unary_stream(self, method: str, **codec: Any) -> Callable[..., Iterator[Any]]:
        def call(request: Any, **options: Any) -> Iterator[Any]:
            def begin() -> tuple[Any, Iterator[Any]]:
                answers = self._stream("unary_stream", method, codec, request, **options)
                return next(answers, None), answers

            # After the first answer, another try would repeat what the caller has seen.
            first, rest = self._retried(begin)
            if first is not None:
                yield first
                yield from rest

        return call

    def stream_stream(self, method: str, **codec: Any) -> Callable[..., Iterator[Any]]:
        return partial(self._stream, "stream_stream", method, codec)

    def _stream(
        self, kind: str, method: str, codec: dict[str, Any], request: Any, **options: Any
    ) -> Generator[Any, None, None]:
        turn = self._turn
        call = getattr(self._channels[turn], kind)(method, **codec)
        answers = call(request, **self._options(options))
        try:
            yield from answers
        except grpc.RpcError as failure:
            raise self._failed(turn, failure) from None
        finally:
            answers.cancel()

    def _options(self, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"metadata": [self._authorization, *(options.get("metadata") or ())]}

    def _retried(self, call: Callable[[], T]) -> T:
        retries = self.retries()
        while True:
            try:
                return call()
            except Error as error:
                retries.pause_or_raise(error)

    def _failed(self, turn: int, failure: grpc.RpcError) -> Error:
        """Names the fault. After a server that is out of reach, calls go to the next."""
        code, message = failure.code(), failure.details() or failure.code().name
        if code == grpc.StatusCode.UNAVAILABLE:
            if self._turn == turn:
                self._turn = (turn + 1) % len(self._channels)
            message = f"{self._urls[turn]} is unavailable: {message}"
            if "CERTIFICATE_VERIFY_FAILED" in message:
                message += "; give the cluster's ca.crt as `ca`, or in RIDGELINE_CA"
        return of_status(code, message)


def _channel(url: str, ca: str | os.PathLike[str] | None, silence_seconds: int) -> grpc.Channel:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https"):
        raise InvalidInput(
            f"{url!r} is not a URL such as http://127.0.0.1:7440 or https://host:7440"
        )
    target = f"dns:///[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}"
    options = [
        ("grpc.max_receive_message_length", -1),
        # A proxy from the environment would see the token of a call over plain http.
        ("grpc.enable_http_proxy", 0),
        # Despite its name, this one is the time allowed for connecting.
        ("grpc.min_reconnect_backoff_ms", silence_seconds * 1000),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.keepalive_time_ms", 1000),
        ("grpc.keepalive_timeout_ms", silence_seconds * 1000),
        ("grpc.http2.ping_timeout_ms", silence_seconds * 1000),
        ("grpc.http2.max_pings_without_data", 0),
    ]
    if parts.scheme == "https":
        try:
            authority = Path(ca).read_bytes() if ca else None
        except OSError as error:
            raise InvalidInput(f"cannot read {ca}: {error.strerror}") from None
        if authority is not None and b"-----BEGIN CERTIFICATE-----" not in authority:
            raise InvalidInput(f"{ca} holds no certificate in PEM form")
        return grpc.secure_channel(target, grpc.ssl_channel_credentials(authority), options)
    if not _is_loopback(host):
        raise InvalidInput(
            f"{url}: http would show the token and the prints to the network; use https"
        )
    return grpc.insecure_channel(target, options)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""A client for the Ridgeline latent fingerprint search system. Begin with `Client`."""

from .client import Client
from .errors import (
    Error,
    InvalidInput,
    NotAllowed,
    NotFound,
    Overloaded,
    Refused,
    TimedOut,
    Unavailable,
)
from .inputs import Input
from .results import Candidate, Enrolment, Result
from .tables import Table, to_pandas

__all__ = [
    "Candidate",
    "Client",
    "Enrolment",
    "Error",
    "Input",
    "InvalidInput",
    "NotAllowed",
    "NotFound",
    "Overloaded",
    "Refused",
    "Result",
    "Table",
    "TimedOut",
    "Unavailable",
    "to_pandas",
]

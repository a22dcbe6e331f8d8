"""The suite runs on a GPU if there is one, and otherwise on the host back end."""

import os

os.environ.setdefault("WHARF_BACKEND", "gpu-or-host")
os.environ.setdefault("WHARF_HOST_DEVICES", "2")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import pytest
from hypothesis import HealthCheck, settings
from support import FRAMEWORKS, Framework, hide_exchange_api

settings.register_profile(
    "default", max_examples=200, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("default"), max_examples=5000)
settings.load_profile("default")


@pytest.fixture(params=[*FRAMEWORKS, "old torch-cpu", "old torch-gpu"])
def framework(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Framework:
    if request.param.startswith("old "):
        hide_exchange_api(monkeypatch)
    return FRAMEWORKS[request.param.removeprefix("old ")]()

import pytest
from browser import LABEL, chromium

import pongbox


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def shared(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("page") / "page.html"
    return pongbox.share({"player": trained, "label": LABEL}, "es:obs=pixels", out=out)

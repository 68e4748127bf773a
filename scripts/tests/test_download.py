from unittest.mock import Mock

import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from rltool_worker import download
from rltool_worker.protocol import Refusal

DOWN = LocalEntryNotFoundError("the listing failed")


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(download.retrying, "sleep", lambda _: None)
    monkeypatch.setattr(download, "snapshot_download", Mock())
    return download.snapshot_download


def test_a_hub_that_fails_for_a_moment_is_asked_again(hub, tmp_path):
    hub.side_effect = [DOWN, DOWN, str(tmp_path)]
    assert download.fetch("some/model", lambda *_: None) == tmp_path


@pytest.mark.parametrize(("error", "tries"), [(DOWN, 4), (ValueError("not a name"), 1)])
def test_a_lasting_failure_is_refused_with_its_cause(hub, error, tries):
    hub.side_effect = error
    with pytest.raises(Refusal, match=f"some/model: {error}"):
        download.fetch("some/model", lambda *_: None)
    assert hub.call_count == tries

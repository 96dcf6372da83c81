import pytest

from adapt_core.models import hub
from adapt_core.models.loading import build_model, save_model
from panoseg.errors import PanosegError
from tests.support.label_pages import Client, planned, write_frames
from tests.support.models import randomised


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    def download(name):
        raise PanosegError(f"{name} could not be downloaded")

    monkeypatch.setattr(hub, "download", download)


@pytest.fixture
def log(tmp_path):
    return write_frames(tmp_path / "log")


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels"


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    save_model(randomised(build_model("efficientvit-b0", ("road", "sky", "person"))), path)
    return path


@pytest.fixture
def opened(log, labels):
    """Opens a page on `log` and `labels`, and waits until it is prepared."""
    clients = []

    def open_page(*arguments, task="panorama", log=log):
        clients.append(Client(planned(log, "--task", task, "--labels", labels, *arguments)))
        clients[-1].settled()
        return clients[-1]

    yield open_page
    for client in clients:
        client.page.background.stop()

import socket
from urllib.parse import urlsplit

import psutil
import pytest

from panoseg.errors import PanosegError
from tests.support.label_pages import served, shapes_in


@pytest.mark.parametrize(
    ("root", "headers"),
    [
        ("/token/0/", {"Host": "other.example"}),
        ("/token/0/", {"Host": "localhost.other.example:80"}),
        ("/token/0/", {"Origin": "http://other.example"}),
        ("/token/0/", {"Origin": "http://localhost:81"}),
        ("/token/0/", {"Origin": "null"}),
        ("/token/0/", {"Sec-Fetch-Site": "cross-site"}),
        ("/token/0/", {"Sec-Fetch-Site": "same-site"}),
        ("/guess/0/", {}),
        ("/tökén/0/", {}),
        ("/", {}),
    ],
)
def test_a_request_from_elsewhere_reads_and_writes_nothing(opened, labels, root, headers):
    client = opened("--frames", 1)
    frame = client.state()["frames"][0]["id"]
    click = {"frame": frame, "label": "robot", "points": [[1, 1]]}
    assert client.http.post(f"{root}marks", json=click, headers=headers).status_code == 403
    for path in ("", "state", "static/main.js", f"frames/{frame}/picture.jpg"):
        assert client.http.get(root + path, headers=headers).status_code == 403
    assert not labels.exists()


def test_the_page_works_through_a_tunnel_with_another_port(opened):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000", "Sec-Fetch-Site": "same-origin"}
    response = opened().http.post("/token/0/classes", json={"names": ["path"]}, headers=headers)
    assert response.json["added"] == ["path"]
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_bad_requests_get_a_message_and_save_nothing(opened, labels):
    client = opened()
    good = {"frame": client.state()["frames"][0]["id"], "label": "robot", "points": [[1, 1]]}
    assert "no such frame" in client.refusal("marks", **good | {"frame": "../0000"})
    assert "none of this page's labels" in client.refusal("marks", **good | {"label": "cat"})
    assert "none of this page's labels" in client.refusal("marks", **good | {"points": [[1, 1], [2, 2]]})
    assert "outside" in client.refusal("marks", **good | {"points": [[1, 225]]})
    assert "finite" in client.refusal("marks", **good | {"points": [[1, float("nan")]]})
    assert "label" in client.refusal("marks", frame=good["frame"], points=[[1, 1]])
    assert client.http.post("/token/0/marks", data=good).status_code == 415
    assert client.http.post("/token/0/marks", json=[good]).status_code == 400
    assert client.http.get("/token/1/state").status_code == 404
    assert not labels.exists()


def test_a_click_that_cannot_be_written_is_not_shown_as_saved(opened, labels):
    client = opened()
    labels.write_text("a file in the folder's place")
    click = {"frame": client.state()["frames"][0]["id"], "label": "robot", "points": [[1, 1]]}
    assert "not saved" in client.http.post("/token/0/marks", json=click).json["error"]
    assert client.state()["saved"] == "0 clicks saved"
    labels.unlink()
    client.post("marks", **click)
    assert len(shapes_in(labels)) == 1


def test_it_listens_only_on_loopback(log):
    with served(log, "--task", "panorama") as url:
        listening = [one.laddr for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening if address.port == urlsplit(url).port] == ["127.0.0.1"]


def test_a_port_in_use_is_a_one_line_error(log):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(PanosegError, match="change --port"):
        served(log, "--task", "panorama", "--port", taken.getsockname()[1]).__enter__()

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.label_pages import shapes_in, write_frames
from tests.support.logs import eventually


def clicks_of(state):
    return {
        frame["name"]: [mark["points"][0] for mark in frame["marks"]] for frame in state["frames"] if frame["marks"]
    }


def test_two_servers_on_one_folder_lose_nothing_and_see_each_others_work(opened, labels):
    clients = opened(), opened()

    def work(number):
        for step in range(8):
            clients[number].post("classes", names=[f"class {number} {step}"])
            clients[number].click(f"class {number} {step}", number, step, frame=step % 2)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, range(2)))
    assert len(shapes_in(labels)) == 16
    for client in clients:
        state = client.state()
        assert [choice["clicks"] for choice in state["classes"]] == [1] * 16 + [0]
        assert list(map(len, clicks_of(state).values())) == [8, 8]


def test_a_repeated_request_counts_once(opened, labels):
    client = opened()
    assert [client.click("robot", 5, 6)["changed"] for _ in range(2)] == [True, False]
    mark = {"frame": client.state()["frames"][0]["id"], "label": "robot", "points": [[5, 6]]}
    assert [client.post("marks/remove", **mark)["changed"] for _ in range(2)] == [True, False]
    assert shapes_in(labels) == []


def test_another_flights_frame_of_the_same_name_keeps_its_own_clicks(opened, tmp_path):
    other_log = write_frames(tmp_path / "other", seed=1)
    first, second = opened(), opened(log=other_log)
    first.click("robot", 1, 1)
    second.click("robot", 2, 2)
    for client in (first, second, opened(log=other_log)):
        eventually(lambda client=client: clicks_of(client.state()) == {"0000": [[1, 1]], "0000~2": [[2, 2]]})
        assert [frame["is_earlier"] for frame in client.state()["frames"]] == [False, False, False, True]
    assert first.state()["frames"][0]["name"] == "0000"
    assert second.state()["frames"][0]["name"] == "0000~2"


@pytest.mark.parametrize("name", ["0001_color", "left/0001", "a b#%?.ü"])
def test_clicks_come_back_whatever_the_frame_is_called(opened, log, name):
    named = log.with_name("named")
    for old, new in (("0000", name), ("0001", "zone/0001")):
        (named / new).parent.mkdir(parents=True, exist_ok=True)
        (log / f"{old}.jpg").rename(named / f"{new}.jpg")
    opened(log=named).click("robot", 3, 4)
    assert clicks_of(opened(log=named).state()) == {name: [[3, 4]]}

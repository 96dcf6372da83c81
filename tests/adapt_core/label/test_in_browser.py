"""The page as a person uses it."""

import json
import signal

import cv2
import numpy as np
import pytest

from tests.support.bundles import tiny_bundle
from tests.support.label_pages import OVERLAY, SIZE, running_command, served, shapes_in
from tests.support.tabs import CONTROL, SHIFT, opened_tab

MARKUP = "<img src=x onerror=alert(1)>"
ASKED = "document.querySelector('#ask[aria-busy=false] #views:not([hidden]) #whole .ring')"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with opened_tab(tmp_path_factory.mktemp("browser")) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    browser.requested.clear()
    yield browser
    browser.open("about:blank")
    assert browser.problems == []
    assert [url for url in browser.requested if not url.startswith(("http://127.0.0.1:", "about:"))] == []


def visit(tab, url):
    tab.open(url)
    tab.wait("document.querySelector('#viewer[viewBox]') && !document.querySelector('#activity').textContent")


def asked_point(tab):
    return tab.wait(f"{ASKED} && ['cx', 'cy'].map(name => +{ASKED}.getAttribute(name))")


def dots(tab):
    return tab.value("document.querySelectorAll('#viewer .dot').length")


def test_own_classes_from_typing_their_names_to_the_command(tab, log, labels, tiny_foundation):
    with served(log, "--task", "panorama", "--labels", labels) as url:
        visit(tab, url)
        tab.click("#class-names")
        tab.press(*f"sky, {MARKUP}", "Enter")
        tab.wait_for_text("#classes .name", MARKUP)
        assert tab.texts("#classes .name") == ["sky", MARKUP, "robot"]
        assert tab.value("document.querySelector('aside img')") is None

        tab.click_in_frame(0.5, 0.25)
        first_overlay = tab.wait(OVERLAY)
        tab.press("i")
        tab.click_in_frame(0.25, 0.75)
        tab.wait(f"{OVERLAY} !== {json.dumps(first_overlay)}")
        saved = shapes_in(labels)
        assert [shape[:3] for shape in saved] == [("0000", "sky", "point"), ("0000", MARKUP, "point")]
        np.testing.assert_allclose([shape[3][0] for shape in saved], [[224, 56], [112, 168]], atol=1)
        tab.wait("document.querySelectorAll('#frames .overlay[src]').length === 3")
        tab.press("ArrowUp", "ArrowUp", "ArrowUp", "ArrowUp")
        tab.wait_for_text("#readout", "sky")

        tab.click("#step-ask")
        first = asked_point(tab)
        tab.press("s")
        tab.wait_for_text("#saved", "3 clicks")
        assert [first] in [shape[3] for shape in shapes_in(labels)]
        second = asked_point(tab)
        tab.press(" ")
        assert asked_point(tab) not in (first, second)
        tab.reload()
        asked_point(tab)
        for point in (second, first):
            tab.press("Backspace")
            assert asked_point(tab) == point
        assert shapes_in(labels) == saved

        tab.click("#step-finish")
        tab.wait_for_text("#command", f"--labels {labels}")


def test_the_keyboard_alone_does_all_that_the_mouse_does(tab, log, labels):
    with served(log, "--task", "panorama", "--labels", labels) as url:
        visit(tab, url)
        while tab.value("document.activeElement.id") != "class-names":
            tab.press("Tab", modifiers=SHIFT)
        tab.press(*"path", "Enter")
        tab.wait_for_text("#classes .name", "path")
        tab.press(".", "+", "+", "ArrowRight", "ArrowDown", "Enter", "0", "ArrowLeft", "ArrowLeft", "Enter")
        tab.wait_for_text("#saved", "2 clicks")
        (_, _, _, [(path_x, path_y)]), (_, _, _, [(robot_x, robot_y)]) = saved = shapes_in(labels)
        assert [shape[:2] for shape in saved] == [("0001", "path"), ("0001", "robot")]
        assert robot_x < SIZE[0] / 2 < path_x
        assert robot_y == path_y > SIZE[1] / 2
        tab.press("Delete")
        tab.wait_for_text("#saved", "1 click ")
        tab.press(",")
        assert dots(tab) == 0
        tab.press("z", modifiers=CONTROL)
        tab.wait("document.querySelectorAll('#viewer .dot').length === 2")
        assert shapes_in(labels) == saved


def test_wire_corrections_outlive_a_crash_and_the_command_ends_by_saying_how_to_train(tab, log, labels, tmp_path):
    arguments = log, "--model", tiny_bundle(tmp_path / "model", "powerline").path, "--labels", labels
    with running_command(*arguments) as (process, url):
        visit(tab, url)
        tab.click_in_frame(0.5, 0.5)
        tab.press("w")
        tab.click_in_frame(0.9, 0.9)
        tab.press("Escape")
        tab.click_in_frame(0.1, 0.1)
        tab.click_in_frame(0.9, 0.2)
        tab.wait_for_text("#saved", "2 corrections")
        process.kill()
        tab.wait_for_text("#stopped", "has stopped")
    assert [shape[1:3] for shape in shapes_in(labels)] == [("not a wire", "point"), ("wire", "line")]

    with running_command(*arguments) as (process, url):
        visit(tab, url)
        assert dots(tab) == 3
        tab.click("#no-wires")
        tab.wait_for_text("#error", "A wire is drawn")
        tab.click_in_frame(0.1, 0.1, "right")
        tab.wait_for_text("#saved", "1 correction ")
        tab.wait("!document.querySelector('#no-wires').checked")
        tab.click("#no-wires")
        tab.wait_for_text("#saved", "3 frames with no wires")
        command = tab.value("(location.hash = '#finish', fetch('state').then(one => one.json()))")["state"]["command"]
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().splitlines()[-1].strip() == command
        assert process.wait() == 0


def test_a_comparison_is_blind_until_its_verdict(tab, tmp_path, labels):
    def model(name, threshold):
        linear = [[0, 0, 0], [1 / 3] * 3], [0, -threshold - 0.1]
        return tiny_bundle(tmp_path / name, linear=linear, classes=("road", "sky"), name=name).path

    (log := tmp_path / "greys").mkdir()
    for number, grey in enumerate(np.random.default_rng(0).integers(0, 256, (3, 8, 16), np.uint8)):
        cv2.imwrite(str(log / f"{number}.png"), grey.repeat(8, 0).repeat(8, 1))
    arguments = log, "--labels", labels, "--model", model("right", 128), "--against", model("wrong", 180)
    with served(*arguments) as url:
        tab.open(url)
        asked_point(tab)
        assert tab.texts("#classes .name") == ["road", "sky", "none of these"]
        for key in "0 ":
            tab.press(key)
            asked_point(tab)
        tab.press("Backspace")
        tab.wait_for_text("#question", "Question 2.")
    with served(*arguments) as url:
        tab.open(url)
        tab.wait_for_text("#question", "Question 2.")
        while tab.wait("document.querySelector('#ask[aria-busy=false]') && 1") and not tab.texts("#verdict"):
            assert "wrong" not in tab.value("document.body.textContent")
            tab.press("s")
        assert tab.texts("#question") == ["right is better than wrong."]
        assert "95% interval" in tab.texts("#verdict")[0]
        tab.press("Backspace")
        asked_point(tab)
        assert tab.texts("#verdict") == []

"""How soon the labelling page can be used, and how soon its colours follow a click, in a real browser.

python -m benchmarks.labelling_speed "$PANOSEG_DATA/snow360/log" --model MODEL

It starts with no cached features. Clicks fall at random, and their class follows their row. The last timed ones come
on top of `--clicks` others. The defaults take under a minute; the page's own default is `--frames 24`.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.label_pages import OVERLAY, running_command
from tests.support.tabs import opened_tab

KEYS = "3bvcsr"  # of sky, building, vegetation, car, sidewalk and road
# From the mouse button's release to the first paint of the next overlay.
TIMER = """
window.delays = [];
let released = null;
addEventListener("pointerup", (event) => (released = event.timeStamp), true);
new MutationObserver(() => {
  const start = released;
  released = null;
  if (start) requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - start)));
}).observe(document.querySelector("#viewer .overlay"), { attributeFilter: ["href"] });
"""
NEXT_DELAY = (
    "new Promise(done => { const look = () => delays.length ? done(delays.pop()) : setTimeout(look, 20); look() })"
)


def click(tab, rng):
    x, y = rng.uniform(0.02, 0.98, 2)
    tab.press(KEYS[int(y * len(KEYS))])
    tab.click_in_frame(x, y)


def click_up_to(tab, rng, done, count):
    """As fast as the page takes them."""
    for _ in range(done, count):
        click(tab, rng)
    tab.wait(f"parseInt(document.querySelector('#saved').textContent) >= {count}")
    time.sleep(1)  # for the overlays to catch up
    tab.value("delays.length = 0")


def click_delays(tab, rng, count):
    delays = []
    for _ in range(count):
        click(tab, rng)
        delays.append(tab.value(NEXT_DELAY))
        time.sleep(0.5)  # a quick person's pause
    return f"median {statistics.median(delays):.0f} ms, longest {max(delays):.0f} ms, of {count} clicks"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", help="panoramas")
    parser.add_argument("--model", default="efficientvit-b0-cityscapes", help="with Cityscapes' classes")
    parser.add_argument("--frames", default="3")
    parser.add_argument("--clicks", type=int, default=100)
    parser.add_argument("--timed", type=int, default=12, help="clicks, while frames are prepared and again afterwards")
    options = parser.parse_args()
    rng, timed = np.random.default_rng(0), options.timed
    arguments = options.log, "--task", "panorama", "--model", options.model, "--frames", options.frames
    with tempfile.TemporaryDirectory() as scratch, opened_tab(Path(scratch, "browser")) as tab:
        os.environ |= {"PANOSEG_HOME": scratch, "PANOSEG_CACHE": f"{scratch}/cache"}
        started = time.monotonic()

        def reached(stage, condition):
            tab.wait(condition, seconds=1800)
            print(f"{stage}: {time.monotonic() - started:.1f} s after the command", flush=True)

        with running_command(*arguments) as (_, url):
            tab.open(url)
            reached("The first frame takes clicks", "performance.getEntries().some(one => /picture/.test(one.name))")
            reached("It has the model's colours", OVERLAY)
            reached("Its colours follow clicks", f"/-[23]$/.test({OVERLAY})")
            tab.value(TIMER)
            print(f"Click to colours, while other frames are prepared: {click_delays(tab, rng, timed)}", flush=True)
            reached("All frames are ready", "!document.querySelector('#activity').textContent")
            click_up_to(tab, rng, timed, options.clicks)
            print(f"Click to colours, after {options.clicks} clicks: {click_delays(tab, rng, timed)}")


if __name__ == "__main__":
    main()

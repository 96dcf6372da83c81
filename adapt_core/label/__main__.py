"""python -m adapt_core.label: a page on which to teach with clicks, or to find out which of two models is better."""

import argparse
import gc
from functools import partial
from pathlib import Path

from adapt_core.arguments import add_recording_arguments, at_least
from adapt_core.label.options import DEFAULT_FRAMES, LabelOptions
from panoseg.cli.once import Once
from panoseg.errors import one_line_errors

# At Python's default, the objects of torch and transformers are searched for garbage again and again. That slows the
# start by a second, and stalls a click now and then.
OBJECTS_BETWEEN_COLLECTIONS = 20_000


def parse_options(arguments: list[str] | None) -> LabelOptions:
    parser = argparse.ArgumentParser(
        prog="python -m adapt_core.label",
        description="Open a page on which to label a log with clicks, for `python -m adapt_core.run --labels`.",
    )
    add_recording_arguments(parser)
    add = parser.add_argument
    add_once = partial(add, action=Once)
    add_once("--robot", metavar="NAME", help="whose last flight; default: the one pulled last")
    add_once("--camera-name", metavar="NAME", help="the one camera to label; default: a page for each")
    add("--model", help="the model to correct; default: the one in the log, else in the store, else the task's default")
    add("--classes", type=Path, metavar="YAML", help="your own classes; they can also be typed on the page")
    add("--labels", type=Path, metavar="DIR", help="where clicks are kept; default: in PANOSEG_HOME/labels")
    add_once("--against", metavar="BUNDLE", help="answer blind questions, to compare this model with --model")
    add("--frames", type=at_least(int, 1), default=DEFAULT_FRAMES, metavar="N", help="to show; default: %(default)s")
    add("--port", type=at_least(int, 0), default=0, metavar="N", help="on 127.0.0.1; default: a free one")
    add("--no-browser", action="store_true", help="only print the page's address")
    return LabelOptions(**vars(parser.parse_args(arguments)))


def main(argv: list[str] | None = None) -> None:
    options = parse_options(argv)
    with one_line_errors():
        from adapt_core.label.command import label  # torch takes seconds to import

        label(options)


if __name__ == "__main__":
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    main()

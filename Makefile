PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
comma := ,
# A sourced ROS 2 comes first; without one, the community builds give rclpy.
EXTRAS := $(if $(ROS_DISTRO),workstation,workstation$(comma)ros),dev

.PHONY: demo test test-setup lint install

demo: install
	$(BIN)/python -m adapt_core.demo

# Two workers with two torch threads each would fight over two cores.
test: test-setup lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# After this, the tests need no network. It follows `install`, because apt-get does not run twice at once.
test-setup: install
	PYTHON=$(PYTHON) .ci/require browser g++ gstreamer ssh sshd strace

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/installed

$(VENV)/installed: setup.py constraints.txt
	PYTHON=$(PYTHON) .ci/require venv
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

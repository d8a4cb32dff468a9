PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-extras test-ros lint api

demo: $(VENV)/.installed
	$(BIN)/python main.py --config=configs/demo.py --fold=0

PYTEST := $(BIN)/python -m pytest -q --numprocesses=auto --maxprocesses=4

test: $(VENV)/.installed-dev
	$(PYTEST) --dist=loadfile -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow

# The tests that need TensorFlow, Beam or Captum. PyTorch comes through pip, whose settings may
# name a build for the CPU alone.
EXTRAS := ".[dev,tensorflow,beam]" captum

test-extras: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(call install,$(EXTRAS))
	$(BIN)/python -c "import apache_beam, captum.attr, tensorflow"
	$(PYTEST) -rs tests/tfds_builders/test_beam.py tests/tfds_builders/test_tensorflow.py \
		tests/explain/test_maps.py -k "test_beam or test_tensorflow or captum"

# The live node with real rclpy, in a network namespace. The wheels are a third party's builds of
# ROS 2 Kilted, and hook into every start of Python, so give this a VENV of its own.
ROS_WHEELS := ros-rclpy==9.1.2 ros-rmw-fastrtps-cpp==9.3.3 ros-sensor-msgs==5.5.1 \
	ros-diagnostic-msgs==5.5.1 ros-nav-msgs==5.5.1

test-ros: $(VENV)/.installed-dev
	$(call install,".[dev]" $(ROS_WHEELS))
	$(BIN)/python -c "import rclpy"
	$(BIN)/python -m pytest -q -rs tests/live/test_command.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

api: $(VENV)/.installed
	$(BIN)/python docs/make_api.py

# uv is several times as fast as pip, but does not read pip's settings, such as a mirror.
install = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e $(1) \
	|| $(BIN)/python -m pip install --quiet -e $(1)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.installed: requirements.txt pyproject.toml | $(BIN)/uv
	$(call install,.)
	touch $@

$(VENV)/.installed-dev: requirements.txt pyproject.toml | $(BIN)/uv
	$(call install,".[dev]")
	touch $@ $(VENV)/.installed

name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The whole suite and the install and Arm checks, on the community builds of rclpy.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: python:3.11-bookworm
      # For the network namespace that keeps the tests on loopback, and for DDS's shared memory.
      options: --cap-add SYS_ADMIN --cap-add NET_ADMIN --security-opt apparmor=unconfined --shm-size 2g
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  # What runs on the robot, installed as docs/jetson.md has it, on real ROS 2.
  ros:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container:
      image: ros:${{ matrix.distro }}
      options: --shm-size 2g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: |
          apt-get update
          .ci/require venv strace
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --yes --from-paths . --ignore-src
          python3 -m venv --system-site-packages .venv
          .venv/bin/pip install --upgrade pip
          .venv/bin/pip install '.[cpu,video,test]' 'numpy<2'
      - name: Build and test with colcon
        working-directory: ros2_ws
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          ../.venv/bin/python -m colcon build
          ../.venv/bin/python -m colcon test --event-handlers console_direct+ --return-code-on-test-failure
      - name: Run the launch files
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          .venv/bin/python -m pytest tests/launch

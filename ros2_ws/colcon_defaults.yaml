# The package is the whole repository, one folder up.
build:
  base-paths: [".."]
list:
  base-paths: [".."]
test:
  base-paths: [".."]
  # What a robot can run: no torch, and no second colcon inside this one.
  pytest-args: [tests/panoseg/store, tests/panoseg/serving, tests/panoseg/nodes]

"""The `panoseg` command. Heavy modules are imported late, so that `--help` is quick."""

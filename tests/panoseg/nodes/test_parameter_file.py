import pytest

from panoseg.errors import PanosegError
from panoseg.nodes.parameter_file import checked_parameter_file

BODY = "{ros__parameters: {threads: 1}}"


@pytest.mark.parametrize(
    "content",
    [f"/**: {BODY}", f"panorama: {{segmenter: {BODY}}}", f"/powerline/segmenter: {BODY}\ncamera_driver: {BODY}"],
)
def test_files_that_reach_a_node_pass(tmp_path, content):
    (tmp_path / "robot.yaml").write_text(content, encoding="utf-8-sig")
    assert checked_parameter_file(str(tmp_path / "robot.yaml")).name == "robot.yaml"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"segmenter: {BODY}", "no node is called /segmenter"),
        (f"/**: {BODY}\npowerline: {BODY}", "no node is called /powerline"),
        ("threads: 1", "sets nothing"),
        ("/**:\n\tros__parameters:", "not valid YAML"),
    ],
)
def test_files_that_ros_would_ignore_are_refused(tmp_path, content, cause):
    (tmp_path / "robot.yaml").write_text(content)
    with pytest.raises(PanosegError, match=cause):
        checked_parameter_file(str(tmp_path / "robot.yaml"))

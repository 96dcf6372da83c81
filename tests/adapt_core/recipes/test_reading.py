import pytest

from adapt_core.recipes import RECIPES
from adapt_core.recipes.reading import read_recipe, with_schedule
from panoseg.errors import PanosegError
from panoseg.heads import TASKS


@pytest.fixture
def read(tmp_path):
    def recipe_in(text, task="panorama"):
        (tmp_path / "recipe.yaml").write_bytes(text.encode())
        return read_recipe(str(tmp_path / "recipe.yaml"), task)

    return recipe_in


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", RECIPES)
def test_a_saved_recipe_is_read_back_whole(tmp_path, name, task):
    recipe = with_schedule(read_recipe(name, task), 7, None, 3)
    recipe.save(tmp_path / "recipe.yaml")
    assert read_recipe(str(tmp_path / "recipe.yaml"), task) == recipe


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "teacher:\nmethod:\nschedule:\n", "method: Distillation"])
def test_what_a_file_does_not_say_is_the_default(read, text):
    assert read(text) == read_recipe("default", "panorama")


def test_a_file_from_windows_changes_only_what_it_names(read):
    method = read("\ufeffmethod:\r\n  fine_tuning:  # slower\r\n    rate: 1e-4\r\n    batch_size: 2\r\n").method
    stage, usual = method.fine_tuning, read_recipe("default", "panorama").method.fine_tuning
    assert (stage.rate, stage.batch_size.cpu, stage.batch_size.gpu) == (1e-4, 2, 2)
    assert (stage.pull, stage.balance) == (usual.pull, usual.balance) == (0.001, 0.4)


def test_a_limit_on_the_command_line_replaces_both_of_the_files(read):
    recipe = read("schedule: {steps: 100, minutes: 3, seed: 4}")
    assert with_schedule(recipe, None, None, None) == recipe
    assert with_schedule(recipe, None, 9, 0).schedule.model_dump() == {"steps": None, "minutes": 9, "seed": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- distillation", "not a recipe"),
        ("format_version: 2", "upgrade panoseg"),
        ("shedule: {}", "did you mean schedule"),
        ("method: {fine_tuning: {rat: 1}}", "'method.fine_tuning.rat'; did you mean rate"),
        ("method: {fine_tuning: {rate: -1}}", "method.fine_tuning.rate is -1"),
        ("method: {fine_tuning: {rate: .nan}}", "method.fine_tuning.rate is nan"),
        ("method: {fine_tuning: {batch_size: {cup: 1}}}", "batch_size.cup"),
        ("method: {fine_tuning: 3}", "method.fine_tuning is 3"),
        ("schedule: {steps: true}", "schedule.steps is True"),
        ("schedule: 100", "indented"),
        ("teacher: oracle", "no teacher 'oracle'; the teachers are probe, multi-view"),
        ("teacher: pyramid", "is for powerline, not panorama"),
        ("{method: 360sfuda, teacher: multi-view}", "makes its own labels"),
        ("method:\n\tname: 360sfuda", "line 2"),
    ],
)
def test_a_mistake_is_named_in_one_line(read, text, message):
    with pytest.raises(PanosegError, match=message) as caught:
        read(text)
    assert "recipe.yaml" in str(caught.value) and "\n" not in str(caught.value)

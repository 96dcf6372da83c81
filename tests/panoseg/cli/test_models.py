import pytest

from panoseg.cli.main import main
from panoseg.store import Store
from tests.support.bundles import tiny_bundle


def test_deploy_hold_list_release_and_rollback(tmp_path, capsys):
    folder = tmp_path / "robot"
    first, second = (tiny_bundle(tmp_path / str(seed), seed=seed) for seed in (1, 2))

    def models(*arguments):
        main(["models", *map(str, arguments), "--store", str(folder)])
        return capsys.readouterr().out

    models("deploy", first.path)
    models("hold")
    models("deploy", second.path)
    listing = models("list")
    assert "held" in listing and f"* {second.manifest.id}" in listing and f"  {first.manifest.id}" in listing
    models("release")
    assert not Store(folder).state().held
    assert first.manifest.id in models("rollback", "panorama")
    with pytest.raises(SystemExit, match="no earlier panorama model"):
        models("rollback", "panorama")


def test_a_hold_on_a_mistyped_store_is_an_error(tmp_path):
    with pytest.raises(SystemExit, match="no store at"):
        main(["models", "--store", str(tmp_path / "typo"), "hold"])

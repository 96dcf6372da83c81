from types import SimpleNamespace

import accelerate.commands.config
import pytest

from adapt_core.training import device

LAUNCH = "python .venv/bin/accelerate launch"


@pytest.mark.parametrize(
    ("parent", "variable", "has_config", "expected"),
    [
        ("bash", None, False, "bf16"),
        ("bash", "no", False, "no"),
        (f"{LAUNCH} -m adapt_core.run", "no", False, "bf16"),
        ("python -m accelerate.commands.launch -m adapt_core.run", "no", False, "bf16"),
        (f"{LAUNCH} -m adapt_core.run", "no", True, "no"),
        (f"{LAUNCH} --config_file mine.yaml -m adapt_core.run", "no", False, "no"),
        (f"{LAUNCH} --mixed_precision=no -m adapt_core.run", "no", False, "no"),
        (f"{LAUNCH} --mixed-precision fp16 -m adapt_core.run", "fp16", False, "fp16"),
    ],
)
def test_bf16_is_off_only_where_the_user_said_so(tmp_path, monkeypatch, parent, variable, has_config, expected):
    monkeypatch.setattr(device, "has_fast_bfloat16", lambda: True)
    monkeypatch.setattr(device.psutil, "Process", lambda pid: SimpleNamespace(cmdline=parent.split))
    monkeypatch.setattr(accelerate.commands.config, "default_config_file", tmp_path / "config.yaml")
    if has_config:
        (tmp_path / "config.yaml").touch()
    monkeypatch.delenv("ACCELERATE_MIXED_PRECISION", raising=False)
    if variable:
        monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", variable)
    assert device.mixed_precision() == expected


@pytest.mark.parametrize(("variable", "on_cpu"), [("True", True), ("False", False)])
def test_accelerates_cpu_option_holds_on_a_machine_with_a_gpu(monkeypatch, variable, on_cpu):
    monkeypatch.setattr(device.torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "PartialState", SimpleNamespace)
    monkeypatch.setenv("ACCELERATE_USE_CPU", variable)
    assert device.process_group().cpu is on_cpu

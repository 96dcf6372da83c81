import shutil
from types import SimpleNamespace


def disk_with(monkeypatch, folder, spare):
    """A large disk on which a run may write `spare` more bytes of frames and labels under `folder`."""

    def usage(_):
        used = sum(path.stat().st_size for path in folder.rglob("*") if path.suffix in (".jpg", ".npy"))
        return SimpleNamespace(total=10**12, free=10**9 + spare - used)

    folder.mkdir(exist_ok=True)
    monkeypatch.setattr(shutil, "disk_usage", usage)

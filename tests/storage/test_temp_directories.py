import os
import tempfile

from flatrank.storage.temp_directories import create_temp_directory, remove_abandoned_directories


def test_only_directories_of_dead_processes_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "flatrank-notes").mkdir()
    if not (pid := os.fork()):
        with create_temp_directory() as path:
            (path / "draws.csv").touch()
            os._exit(0)
    os.waitpid(pid, 0)
    with create_temp_directory() as path:
        assert len(list(tmp_path.iterdir())) == 3
        remove_abandoned_directories()
        assert set(tmp_path.iterdir()) == {path, tmp_path / "flatrank-notes"}
    assert not path.exists()

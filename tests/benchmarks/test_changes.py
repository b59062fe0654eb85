"""The benchmark of change streams still runs, at a size where its figures mean nothing."""

import pytest

from bench import MISSED_TARGET, changes


@pytest.mark.slow
def test_each_run_is_measured_and_its_rows_are_checked(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(changes, "FOLDER", tmp_path)

    status = changes.main(["--thousands", "2", "--repeats", "1"])

    assert status in (0, MISSED_TARGET)
    assert "| MERGE into large table | MERGE into small table |" in capsys.readouterr().out

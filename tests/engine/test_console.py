import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pacsquared._engine import console


def work(show=None, long=True):
    with console.progress_bar(show) as advance:
        advance(0.5)
        time.sleep(0.4 * long)


@pytest.mark.parametrize("place", ["terminal", "notebook", "log"])
def test_long_work_shows_its_progress_where_someone_watches(capsys, monkeypatch, place):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    work(long=False)
    monkeypatch.setattr(console, "_PATIENCE", 0.05)
    work(show=False)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    assert capsys.readouterr().err == ""
    work()
    assert ("Training  50%" in capsys.readouterr().err) == (place != "log")

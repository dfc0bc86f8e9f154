import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from piq_hw.toolchain.builds import cached_build


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))


def test_a_build_happens_once_for_each_content():
    built = []

    def build(folder):
        built.append(folder)
        time.sleep(0.1)  # so that the others come to wait for it

    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cached_build("x", ["a", "b"], build), range(8)))
    assert len(folders) == len(built) == 1
    assert cached_build("x", ["ab"], built.append) not in folders


def test_an_interrupted_build_leaves_nothing(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_build("x", ["a"], interrupted)
    assert not list(tmp_path.rglob("half"))
    assert (cached_build("x", ["a"], lambda folder: (folder / "whole").touch()) / "whole").exists()

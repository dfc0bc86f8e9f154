from concurrent.futures import ThreadPoolExecutor

import pytest

from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.programs import find_program


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))


def test_a_build_happens_once_for_each_content():
    built = []
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cached_build("x", ["a", "b"], built.append), range(8)))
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


def test_a_program_is_found_in_the_cache_folder(tmp_path):
    program = tmp_path / "tools/bin/rare-tool"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    assert find_program("rare-tool") == str(program)

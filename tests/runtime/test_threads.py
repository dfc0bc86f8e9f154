import subprocess
from pathlib import Path

from piq_hw.runtime import builds, recipe
from piq_hw.toolchain.programs import run


def test_threads_sleep_through_narrow_jobs_and_return_for_wide_ones_also_after_a_fork(tmp_path):
    firmware, source = builds.firmware_folder(), Path(__file__).with_name("idle_threads.c")
    arguments = [*recipe.FLAGS, f"-I{firmware}", f"-I{firmware / 'include'}", "-pthread"]
    run("the C compiler", [*builds.c_compiler(), *arguments, str(source), "-o", "idle"], tmp_path)
    wakings = int(subprocess.run([tmp_path / "idle"], capture_output=True, check=True).stdout)
    # One, and room for the few that POSIX allows without a cause.
    assert wakings <= 5

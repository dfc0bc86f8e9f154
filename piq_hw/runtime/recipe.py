"""How the runtime is compiled. The wheel's build runs this file alone, so it imports no more."""

from pathlib import Path

LIBRARY = "libpiq.so"
FLAGS = ("-std=c11", "-O2", "-Wall", "-Wextra", "-ffp-contract=off", "-fno-math-errno")


def core_arguments(firmware: Path) -> list[str]:
    """The flags and sources of the freestanding runtime."""
    return [*FLAGS, f"-I{firmware / 'include'}", *map(str, sorted(firmware.glob("src/**/*.c")))]


def host_arguments(firmware: Path, *, threads: bool = True) -> list[str]:
    """The runtime with the entry that the toolkit calls."""
    ports = ["host/host.c", "host/pack.c", *["posix/threads.c"] * threads]
    own = [str(firmware / "ports" / name) for name in ports]
    return [*core_arguments(firmware), *own, "-fvisibility=hidden", *["-pthread"] * threads]


def library_arguments(firmware: Path) -> list[str]:
    return [*host_arguments(firmware), "-shared", "-fPIC", "-o", LIBRARY]

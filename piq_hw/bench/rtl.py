"""One token through the Verilog, once the model is downloaded and the simulator built."""

from collections.abc import Iterator

from piq_hw.bench._measure import Figure, Settings, timed_command


def run(settings: Settings) -> Iterator[Figure]:
    command = ("simulate", settings.model, "--target", "kv260", "--rtl")
    timed_command(*command)
    timed = timed_command(*command)
    result = timed.output
    yield Figure("a token through the Verilog", timed.seconds, "s", goal="under 30")
    yield Figure("its peak memory", timed.peak_bytes / 1e6, "MB", goal="under 1,000")
    yield Figure("mismatches", result["mismatches"], "rows", "simulated", "0")
    yield Figure(
        "error of the estimate", result["rtl_cycles"] - result["cycles"], "cycles", "simulated", "0"
    )
    yield Figure(
        "cycles that take a word", 100 * result["busy_share"], "%", "simulated", "97 or more"
    )
    padding = 100 * (1 - result["bytes"] / result["stream_bytes"])
    yield Figure("padding in the stream", padding, "%", "counted", "under 2")

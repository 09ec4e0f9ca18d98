"""The clocks of the module `time`, which Python reads."""

from .intrinsics import ask


def time_monotonic():
    return ask("clock", (0.0,), "monotonic")


def time_perf_counter():
    return ask("clock", (0.0,), "perf_counter")


def time_process_time():
    return ask("clock", (0.0,), "process_time")


def time_time():
    return ask("clock", (0.0,), "time")

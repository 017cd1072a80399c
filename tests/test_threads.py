"""Work on threads: its order, its errors, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from ctxmix_qubo.support import parallel
from ctxmix_qubo.support.parallel import cancelled, ordered_map


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 2)


def test_results_keep_their_order_also_when_nested():
    second_done = threading.Event()

    def row(i):
        assert i or second_done.wait(60)
        second_done.set()
        return list(ordered_map(lambda j: 10 * i + j, range(2)))

    assert list(ordered_map(row, range(3))) == [[0, 1], [10, 11], [20, 21]]


def test_an_error_cancels_the_other_items():
    begun, ended = [], threading.Event()

    def work(item):
        begun.append(item)
        if item == 0:
            raise IndexError("the first item")
        while not cancelled():
            ended.wait(0.001)
        ended.set()

    with pytest.raises(IndexError, match="the first item"):
        list(ordered_map(work, range(100)))
    assert len(begun) <= 3
    assert begun == [0] or ended.wait(60)
    assert not cancelled()


ENDLESS = """
import sys
from ctxmix_qubo.support.compiling import compiled
from ctxmix_qubo.support.parallel import ordered_map

@compiled
def spin(x):
    while x > 0:
        x = 3.7 * x * (1 - x)
    return x

def work(x):
    spin(0.0)
    print("begun", flush=True)
    return spin(x)

try:
    list(ordered_map(work, [0.3]))
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_ctrl_c_ends_a_process_whose_compiled_code_never_returns():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    handled = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen([sys.executable, "-c", handled + ENDLESS], **pipes) as process:
        try:
            assert process.stdout.readline() == b"begun\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
            assert process.stderr.read() == b""
        finally:
            process.kill()

import subprocess
import sys
import threading

import pytest

from study_app.database import acquire_write_lock

HOLD_LOCK_SCRIPT = """
import pathlib, sys
from study_app.database import acquire_write_lock
with acquire_write_lock(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no flock")
def test_file_lock_blocks_workers_until_holder_exits_but_not_commands(tmp_path):
    lock_file, lock_acquired = tmp_path / "write.lock", threading.Event()

    def acquire_and_signal():
        with acquire_write_lock(lock_file):
            lock_acquired.set()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_LOCK_SCRIPT, lock_file], **pipes) as holder:
        holder.stdout.readline()
        with acquire_write_lock(None):
            threading.Thread(target=acquire_and_signal).start()
        assert not lock_acquired.wait(0.3)
        holder.kill()
    assert lock_acquired.wait(30)

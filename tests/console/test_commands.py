"""`run` and `demo` as a user starts them."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.console.support import ask
from tests.rig.bench import commissioned
from tests.rig.support import wait_for


@contextmanager
def command(*arguments, cue):
    """Run on a terminal, yield the address that follows the cue, and end it as Ctrl-C does."""
    ours, theirs = pty.openpty()
    words = [sys.executable, "-m", "spectragate", *arguments, "--console", "127.0.0.1:0"]
    process = subprocess.Popen(
        words,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)
    with process, os.fdopen(ours) as terminal:
        try:
            yield next(found[1] for line in terminal if (found := re.search(cue, line)))
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_run_says_where_its_console_is(tmp_path):
    folder = commissioned(tmp_path, {"full_well_e": 1e6})
    with command("run", folder.root, cue=r"console is at (\S+)") as url:
        assert wait_for(lambda: ask(url, "/health").json["ok"])


def test_on_a_terminal_the_demo_runs_on_until_it_is_ended():
    with command("demo", cue=r"Watch it at (\S+)") as url:
        assert wait_for(lambda: ask(url, "/api/parts?lot=4711&verdict=pass").json)

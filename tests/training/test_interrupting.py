"""Ctrl-C and SIGTERM during training: the update finishes, a checkpoint is written, and no output is lost."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from stable_baselines3.common.callbacks import BaseCallback

from helpers import COMMAND, needs_posix
from small_runs import THREE_UPDATES
from solitaire_agents import train
from solitaire_agents.parallel.seeds import run_seeds
from solitaire_agents.storage.run_folder import RunFolder

FOUR_UPDATES = THREE_UPDATES | {"total_steps": 1024, "test_deals": 5}
pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

LOGGING_CALLBACK = """
import os
from pathlib import Path
from stable_baselines3.common.callbacks import BaseCallback

class Logging(BaseCallback):
    def _on_training_start(self):
        self.file = open(f"log-{os.getpid()}", "w")  # It is never flushed or closed.

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        print("row", self.num_timesteps)
        print(self.num_timesteps, file=self.file)
        Path(f"started-{os.getpid()}").touch()

    def _on_training_end(self):
        print("training ended")

logging = Logging()
"""


class Signalling(BaseCallback):
    """Raises a signal in the middle of the second rollout."""

    def __init__(self, number, times=1):
        super().__init__()
        self.number, self.times, self.has_ended = number, times, False

    def _on_step(self):
        for _ in range(self.times if self.num_timesteps == 320 else 0):
            signal.raise_signal(self.number)
        return True

    def _on_training_end(self):
        self.has_ended = True


@pytest.mark.parametrize(("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_train_finishes_its_update_saves_and_raises(number, error):
    handler = signal.getsignal(number)
    with pytest.raises(error):
        train("windmill-quick", "run", callback=(callback := Signalling(number, times=2)), **FOUR_UPDATES)
    assert (RunFolder("run").steps_taken(), callback.has_ended, signal.getsignal(number)) == (512, True, handler)
    assert not Path("run/report.txt").exists()
    run = train(out="run", resume=True, callback=Signalling(number, times=0))
    assert run.metrics["decisions"].tolist() == [256, 512, 768, 1024]


def test_a_second_signal_stops_at_once(monkeypatch):
    monkeypatch.setattr("solitaire_agents.parallel.stopping.REPEAT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        train("windmill-quick", "run", callback=Signalling(signal.SIGINT, times=2), **FOUR_UPDATES)
    assert RunFolder("run").steps_taken() == 0


def test_the_callers_own_signal_handler_is_left_in_place():
    received = []
    before = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        train("windmill-quick", "run", callback=Signalling(signal.SIGTERM), **FOUR_UPDATES)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (received, RunFolder("run").steps_taken()) == ([signal.SIGTERM], 1024)


@pytest.mark.slow
@needs_posix
@pytest.mark.parametrize(
    ("seeds", "send", "number"),
    [("", "kill", signal.SIGTERM), ("--seeds 0 1", "killpg", signal.SIGTERM), ("--seeds 0", "killpg", signal.SIGINT)],
)
def test_the_command_exits_normally_and_keeps_what_a_callback_wrote(seeds, send, number):
    Path("mine.py").write_text(LOGGING_CALLBACK)
    line = f"train windmill-quick --out run {seeds} --set callback=mine:logging n_envs=16 validation_deals=5 threads=1"
    environment = os.environ | {"PYTHONUNBUFFERED": "", "LOKY_MAX_CPU_COUNT": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([*COMMAND, *line.split()], env=environment, start_new_session=True, **pipes)
    while not any(Path().glob("started-*")):
        assert process.poll() is None
        time.sleep(0.05)
    getattr(os, send)(process.pid, number)
    out, err = process.communicate()

    assert (process.returncode, "--resume" in err, "Traceback" in err) == (130, True, False)
    assert "training ended" in out
    steps = RunFolder("run/seed-0" if seeds else "run").steps_taken()
    assert out.endswith(f"row {steps}\ntraining ended\n")
    (log,) = Path().glob("log-*")  # A seed that was waiting for a core has not started.
    assert log.read_text().split() == [str(step) for step in range(256, steps + 1, 256)]


@pytest.mark.slow
@needs_posix
def test_a_job_without_updates_such_as_a_benchmarks_function_is_interrupted_and_gives_no_result():
    def job(place):
        try:
            os.kill(parent, signal.SIGINT)
            time.sleep(10**6)
        finally:
            (place.folder.path / "tidied").touch()

    parent, results = os.getpid(), []
    with pytest.raises(KeyboardInterrupt):
        run_seeds({0: (RunFolder(Path.cwd()), job)}, None, False, "", results.append)
    assert (results, Path("tidied").exists()) == ([], True)

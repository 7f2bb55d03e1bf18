"""Each page's `sh` blocks, in order and in one folder, with fewer steps and deals."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, needs_posix

BLOCKS = {
    path.name: blocks
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := re.findall(r"```sh\n(.*?)```", path.read_text("utf-8"), re.DOTALL))
}
COMMAND = re.compile(r"(?P<line>.+?)(?: <<END\n(?P<typed>(?s:.*?))END)?\n")
FIRST_PAGES = ["README.md", "training.md", "memory.md"]
"""A new user follows these in one folder."""
MOST_DEALS = 16
SHORTER = {
    "train": "--total-steps 1 --set validation_deals=4 test_deals=4 n_envs=64",
    "benchmark": "--test-deals 4 --steps 8192",
    "solve": "--budget 100000",
    "watch": "--fps 50",
    "replay": "--fps 50",
}


def needs_a_shell(block):
    return " &\n" in block


def test_no_two_commands_of_the_manual_write_to_one_place():
    flags = "out|gif|plot|table|json|html|save-games"
    outputs = re.findall(rf"--(?:{flags}) (\S+)", "".join(block for blocks in BLOCKS.values() for block in blocks))
    assert [output for output in outputs if outputs.count(output) > 1] == []


@pytest.mark.slow
@pytest.mark.parametrize("pages", [FIRST_PAGES, *([page] for page in BLOCKS if page not in FIRST_PAGES)], ids=" ".join)
def test_the_commands_run(pages, cli, seeds_in_turn):
    shutil.copytree(ROOT / "examples", "examples")
    blocks = [block for page in pages for block in BLOCKS[page] if not needs_a_shell(block)]
    for found in COMMAND.finditer("".join(blocks)):
        program, *words = shlex.split(found["line"].replace("python train.py", "solitaire-rl train"), comments=True)
        if program == "make":  # These take hours, or are what runs this test.
            assert not shutil.which("make") or subprocess.check_output(["make", "--dry-run", *words], cwd=ROOT)
            continue
        if program == "cp":
            shutil.copy(ROOT / words[0], words[1])
            continue
        assert program == "solitaire-rl"
        line = re.sub(r"(?<=--deals )\d+", lambda count: str(min(int(count[0]), MOST_DEALS)), " ".join(words))
        line = re.sub(r"(--seeds \d+ \d+)( \d+)+", r"\1", line)  # Each seed starts a process.
        done = cli(f"{line} {SHORTER.get(words[0], '')}", found["typed"] or "")
        assert done.code == 0, f"{found['line']}: {done.err}"


@needs_posix
@pytest.mark.slow
@pytest.mark.xdist_group("cluster")
def test_the_cluster_starts_and_plays(tmp_path):
    (block,) = filter(needs_a_shell, (block for blocks in BLOCKS.values() for block in blocks))
    with socket.create_server(("127.0.0.1", 0)) as free:
        script = block.replace("8786", str(free.getsockname()[1])).replace("--deals 32", "--deals 2")
    # The block's own pause is for a quick machine, and this one may be busy.
    script = script.replace("sleep 10", "until grep -q 'Registered to' log; do sleep 0.2; done")
    path = f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH"
    shown = subprocess.check_output(["bash", "-c", f"exec 2>log; {path}\n{script}"], cwd=tmp_path, timeout=600)
    assert b"win rate" in shown, (tmp_path / "log").read_text()

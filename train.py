"""Train an agent. `python train.py ARGS` does the same as `solitaire-rl train ARGS`."""

import sys

from solitaire_agents.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])

"""Train an agent: the same as `solitaire-rl train`."""

import sys

from solitaire_agents.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])

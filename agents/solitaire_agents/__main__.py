"""Runs the `solitaire-rl` command as `python -m solitaire_agents`, for when the command is not on the PATH."""

from solitaire_agents.cli import main

if __name__ == "__main__":
    main()

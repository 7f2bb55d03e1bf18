"""`python -m solitaire_agents` is the `solitaire-rl` command, for where that is not on the path."""

from solitaire_agents.cli import main

if __name__ == "__main__":
    main()

"""The list of games and the examples with which each `--help` ends."""

from solitaire_env.core.registry import SHORT_NAMES

PROGRAM = "solitaire-rl"

EXAMPLES = {
    PROGRAM: {
        "train windmill-sparse-quick --out runs/first": "Train an agent",
        "evaluate windmill --agents heuristic runs/first": "Compare the agent with the heuristic",
        "play klondike": "Play in the terminal",
    },
    "train": {
        "train windmill": "List a game's recipes",
        "train windmill-sparse-quick --out runs/first": "Train an agent",
        "train klondike-quick --total-steps 1e6 --set learning_rate=1e-3 n_envs=256": "Change a recipe's settings",
        "train windmill-quick --seeds 0 1 2 --out runs/three": "Train one run for each of three seeds",
        "train --resume runs/first": "Resume an interrupted run",
    },
    "evaluate": {
        "evaluate windmill": "Compare the baselines and the shipped PPO agent",
        "evaluate windmill --agents heuristic runs/first --deals 2000": "Compare a training run with the heuristic",
        "evaluate klondike --rules draw=1 --agents greedy --save-games games.jsonl": "Save every episode",
    },
    "solve": {
        "solve eagle-wing --deals 10000": "Count the deals that are winnable with every card visible",
        "solve klondike --deal pysol:24 --rules draw=1": "Solve one of PySol's deals",
    },
    "benchmark": {
        "benchmark windmill-cards-4M windmill-cardnet-quick --out entry.json": "Benchmark a recipe",
        "benchmark klondike-cards-4M klondike-quick --set ent_coef=0.05 --split validation --out variant.json": (
            "Try a variant of a recipe on validation deals"
        ),
        "benchmark klondike-cards-4M my_module:learn --out mine.json": "Benchmark your own training function",
    },
    "merge": {"merge seed-0.json seed-1.json --out entry.json": "Join two seeds into one entry"},
    "leaderboard": {
        "leaderboard windmill-cards-4M": "Show the shipped entries",
        "leaderboard windmill-cards-4M entry.json --plot curves.png": "Add your entry, and plot the learning curves",
    },
    "advise": {"advise position.txt": "Get advice on a position that is saved as text"},
    "review": {"review games.jsonl --game 2": "Review the second episode in a file"},
    "play": {
        "play klondike": "Play a random deal",
        "play windmill --deal 4 --skip-forced": "Play deal 4, with forced moves made for you",
    },
    "watch": {
        "watch eagle-wing --agent greedy --deal 13": "Watch an agent in the terminal",
        "watch windmill --agent runs/first --gif game.gif": "Save a GIF of a training run's agent",
    },
    "replay": {"replay games.jsonl --game 2": "Replay the second episode in a file"},
}
"""For the program and for each command: example command lines, each with its description."""


def closing_help(name: str) -> str:
    """Return the end of the help text for a command, or for the whole program."""
    examples = "\n".join(f"  # {purpose}\n  {PROGRAM} {line}\n" for line, purpose in EXAMPLES[name].items())
    return f"\ngames: {', '.join(SHORT_NAMES)}\n\nexamples:\n{examples}"

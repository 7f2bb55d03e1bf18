"""Explains flags that a command does not have, and names our spelling of those that other RL tools use."""

import difflib
from collections.abc import Collection, Iterable

_GAME_FLAGS = ("--env", "--env-id", "--game")
_RECIPE_FLAGS = ("--algo", "--algorithm", "--config", "--conf", "--conf-file", "--recipe", "-c")
_STEPS_FLAGS = ("-n", "--n-timesteps", "--total-timesteps", "--timesteps", "--num-timesteps", "--steps")
_OUR_SPELLINGS = {
    "--total-steps": _STEPS_FLAGS,
    "--steps": (*_STEPS_FLAGS, "--total-steps"),
    "--deals": ("-n", "--episodes", "--n-episodes", "--n-eval-episodes", "--games"),
    "--out": ("-o", "-f", "--output", "--log-folder", "--log-dir", "--logdir"),
    "--agents": ("--algo", "--model"),
    "--agent": ("--algo", "--model"),
    "--set": ("--hyperparams", "-params"),
    "--rules": ("--env-kwargs",),
}
"""Each of our flags, with the flags that people may guess for it."""
_POSITIONALS = {
    "RECIPE": (
        (*_GAME_FLAGS, *_RECIPE_FLAGS),
        "give a RECIPE, with no flag before it. A recipe sets the game and the algorithm, and is a name such as "
        "windmill-sparse-quick, or a TOML file. `solitaire-rl train windmill` lists a game's recipes.",
    ),
    "GAME": (_GAME_FLAGS, "give the GAME, such as windmill, with no flag before it."),
    "TRACK": (_GAME_FLAGS, "give the TRACK, which sets the game, with no flag before it."),
    "ENTRANT": (_RECIPE_FLAGS, "give the ENTRANT, such as a recipe, with no flag before it."),
}
"""Each positional argument, with the flags that people may guess for it and the advice that they get."""


def explain_unknown(words: Iterable[str], known: Collection[str]) -> str:
    """Return the error message for the leftover `words`. `known` holds the command's flags and positional names."""
    words = list(words)
    flags_by_advice: dict[str, list[str]] = {}
    for flag in (word.partition("=")[0] for word in words if word.startswith("-")):
        if advice := _advice(flag.replace("_", "-"), known):
            flags_by_advice.setdefault(advice, []).append(flag)
    lines = (f"\nInstead of {' and '.join(flags)}, {advice}" for advice, flags in flags_by_advice.items())
    return f"unrecognized arguments: {' '.join(words)}{''.join(lines)}"


def _advice(flag: str, known: Collection[str]) -> str | None:
    for name, (guesses, advice) in _POSITIONALS.items():
        if name in known and flag in guesses:
            return advice
    meant = [ours for ours, guesses in _OUR_SPELLINGS.items() if ours in known and flag in guesses]
    meant += difflib.get_close_matches(flag, known, 1, cutoff=0.8)
    if meant:
        return f"use {meant[0]}."
    if "--set" in known and flag.startswith("--"):
        return f"use --set {flag.removeprefix('--').replace('-', '_')}=VALUE, if you meant a config key."
    return None

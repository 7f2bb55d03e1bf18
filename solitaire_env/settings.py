"""The arguments that single and vector envs share."""

from collections.abc import Mapping
from typing import Any

from solitaire_env.checks import one_of
from solitaire_env.ruleset import Ruleset

CARD_REWARDS = {"cards": 1 / 52, "win": 0.0}
RENDER_MODES = ["ansi", "rgb_array", "human"]
METADATA: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 4}


class Settings:
    def __init__(
        self,
        game: str,
        reward: str = "cards",
        on_illegal: str = "ignore",
        skip_forced: bool = False,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        for name in options:
            one_of(
                "an option", name, [*Ruleset(game, {}).options, "reward", "on_illegal", "skip_forced", "render_mode"]
            )
        self.ruleset = Ruleset(game, options)
        self.card_reward = CARD_REWARDS[one_of("reward", reward, CARD_REWARDS)]
        self.strict = one_of("on_illegal", on_illegal, ["ignore", "raise"]) == "raise"
        self.skip_forced = one_of("skip_forced", skip_forced, [False, True])
        self.render_mode = one_of("render_mode", render_mode, [None, *RENDER_MODES])


def check_reset_options(options: Mapping[str, Any], *others: str) -> None:
    for name in options:
        one_of("a reset option", name, ["deal", "pack", *others])
    if "deal" in options and "pack" in options:
        raise ValueError("give reset a deal or a pack, not both")

"""The config overrides that make a training run tiny. A test that needs something else overrides single keys."""

LITTLE_EVALUATION = {"validation_deals": 5, "validations": 1, "test_deals": 0}
SMALL = {"total_steps": 512, "n_envs": 16, "n_steps": 16} | LITTLE_EVALUATION
"""Two updates of PPO."""
THREE_UPDATES = SMALL | {"total_steps": 768, "validation_deals": 10, "threads": 1}
SMALL_RECURRENT = SMALL | {"batch_size": 64, "validation_deals": 2}
SMALL_VALUE = {"width": 8, "n_games": 16} | LITTLE_EVALUATION
"""For the value learner, which has other keys."""


def as_flags(overrides):
    return "--set " + " ".join(f"{key}={value}" for key, value in overrides.items())

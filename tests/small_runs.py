"""Config overrides that make a PPO run take three small updates."""

SMALL = {"total_steps": 768, "n_envs": 16, "validation_deals": 10, "validations": 1, "test_deals": 0, "threads": 1}

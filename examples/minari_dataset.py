"""Record the expert's games as a Minari dataset, masks included, and load it: `python examples/minari_dataset.py`.

Minari stores it under MINARI_DATASETS_PATH, by default in ~/.minari, and will not overwrite it.
"""

import gymnasium as gym
import minari
import numpy as np

from solitaire_agents import load_agent

ENV_ID, DATASET = "Solitaire/Windmill-v0", "solitaire/windmill/expert-v0"

agent = load_agent("expert", ENV_ID)
env = minari.DataCollector(gym.make(ENV_ID), record_infos=True)
for seed in range(10):
    env.reset(seed=seed)
    terminated = False
    while not terminated:
        _, _, terminated, _, _ = env.step(agent.choose(env))
env.create_dataset(DATASET, algorithm_name=agent.version, description="Windmill, played without seeing hidden cards")

for episode in minari.load_dataset(DATASET):
    masks = episode.infos["action_mask"]  # One more than there are actions: the last is the finished game's.
    legal = masks[np.arange(len(episode)), episode.actions]
    print(
        f"game {episode.id}: {len(episode)} moves, {legal.sum()} of them legal; won: {episode.infos['is_success'][-1]}"
    )

"""Record the expert's episodes as a Minari dataset, with their action masks, and load the dataset again.

Run it with `python examples/minari_dataset.py`. Minari stores the dataset under MINARI_DATASETS_PATH (by default in
~/.minari). It does not overwrite a dataset, so delete the old one before you run this again.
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
    masks = episode.infos["action_mask"]  # There is one mask for each action, and one for the final position.
    legal = masks[np.arange(len(episode)), episode.actions]
    print(
        f"game {episode.id}: {len(episode)} moves, {legal.sum()} of them legal; won: {episode.infos['is_success'][-1]}"
    )

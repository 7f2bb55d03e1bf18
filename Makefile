PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
RETRAINED := runs/reproduce

.PHONY: train test lint integrations benchmarks results pictures reproduce

train: .venv/installed
	$(BIN)/solitaire-rl train windmill-quick

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

integrations: .venv/installed
	$(INSTALL) --group integrations
	$(BIN)/python examples/torchrl_rollout.py
	datasets=$$(mktemp -d) && MINARI_DATASETS_PATH=$$datasets $(BIN)/python examples/minari_dataset.py && rm -r $$datasets

benchmarks: .venv/installed
	$(INSTALL) --group peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/training.py

results: .venv/installed
	$(BIN)/python benchmarks/results.py eagle-wing
	$(BIN)/python benchmarks/results.py windmill

pictures: .venv/installed
	rm -f docs/images/eagle-wing.gif docs/images/windmill.gif
	$(BIN)/solitaire-rl watch eagle-wing --deal 13 --gif docs/images/eagle-wing.gif
	$(BIN)/solitaire-rl watch windmill --deal 4 --gif docs/images/windmill.gif

# After an interruption it goes on from the last step that ended, or the last checkpoint.
reproduce: .venv/installed
	mkdir -p $(RETRAINED)/eagle-wing $(RETRAINED)/windmill
	$(BIN)/solitaire-rl train eagle-wing --out $(RETRAINED)/eagle-wing --resume
	$(BIN)/solitaire-rl train windmill --out $(RETRAINED)/windmill --resume
	test -e $(RETRAINED)/value.json || $(BIN)/python -m solitaire_agents.training.windmill_value $(RETRAINED)/value.safetensors
	test -e $(RETRAINED)/verdicts.json || $(BIN)/solitaire-rl solve windmill --deals 10000 --json $(RETRAINED)/verdicts.json
	$(BIN)/python benchmarks/results.py eagle-wing --retrained $(RETRAINED)
	$(BIN)/python benchmarks/results.py windmill --retrained $(RETRAINED)
	$(BIN)/python benchmarks/training.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) "pip>=25.1"
	$(INSTALL) torch==2.13.0 -e ".[dev]"
	touch $@

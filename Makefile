PYTHON ?= python3
unexport PYTHONDONTWRITEBYTECODE  # The tests start many short processes.
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
RETRAINED := runs/reproduce
RULE_SETS := windmill windmill-auto windmill-runs windmill-auto-runs klondike klondike-draw1

.PHONY: train test test-learning test-quick lint lowest integrations benchmarks results entries pictures reproduce

train: .venv/installed
	$(BIN)/python train.py windmill-sparse-quick --out runs/first

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadgroup -m "not learns"

test-learning: .venv/installed
	$(BIN)/pytest -n 2 -m learns

test-quick: .venv/installed
	$(BIN)/pytest -n 2 --dist loadgroup -m "not slow and not learns"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/pip install --quiet -c constraints-lowest.txt -e ".[dev]"
	.venv-lowest/bin/pytest -n 2 --dist loadgroup

# Tianshou needs older versions than constraints.txt has.
integrations:
	$(PYTHON) -m venv .venv-integrations
	.venv-integrations/bin/pip install --quiet "pip>=25.1"
	.venv-integrations/bin/pip install --quiet torch==2.13.0 -e . --group integrations
	datasets=$$(mktemp -d) && for example in torchrl_rollout tianshou_collector rliable_scores minari_dataset; do \
		MINARI_DATASETS_PATH=$$datasets .venv-integrations/bin/python examples/$$example.py || exit; \
	done && rm -r $$datasets

benchmarks: .venv/installed
	$(INSTALL) --group peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/training.py

results: .venv/installed
	for table in eagle-wing $(RULE_SETS); do $(BIN)/python benchmarks/results.py $$table || exit; done
	for table in $(RULE_SETS); do $(BIN)/python benchmarks/calibration.py $$table || exit; done

# After an interruption it resumes from the last finished seed, or from that seed's last checkpoint.
entries: .venv/installed
	$(BIN)/python benchmarks/entries.py runs/entries
	for entry in runs/entries/*/*.json; do cp $$entry agents/solitaire_agents/benchmarking/$${entry#runs/} || exit; done
	for track in windmill-cards-4M klondike-cards-4M windmill-tops-4M; do \
		rm -f docs/images/$$track.png && $(BIN)/solitaire-rl leaderboard $$track --plot docs/images/$$track.png || exit; \
	done

pictures: .venv/installed
	rm -f docs/images/eagle-wing.gif docs/images/windmill.gif docs/images/klondike.gif
	$(BIN)/solitaire-rl watch eagle-wing --deal 13 --gif docs/images/eagle-wing.gif
	$(BIN)/solitaire-rl watch windmill --deal 4 --gif docs/images/windmill.gif
	$(BIN)/solitaire-rl watch klondike --deal 0 --gif docs/images/klondike.gif

# After an interruption it resumes from the last finished step, or from the last checkpoint.
reproduce: .venv/installed
	for recipe in $(basename $(notdir $(wildcard configs/shipped/*.toml))); do \
		mkdir -p $(RETRAINED)/$$recipe && $(BIN)/python train.py shipped/$$recipe --out $(RETRAINED)/$$recipe --resume || exit; \
	done
	for game in windmill klondike; do \
		test -e $(RETRAINED)/$$game.json || $(BIN)/solitaire-rl solve $$game --deals 10000 --json $(RETRAINED)/$$game.json || exit; \
	done
	test -e $(RETRAINED)/verdicts-auto-runs.json || (rm -f $(RETRAINED)/verdicts-* && $(BIN)/python benchmarks/verdicts.py $(RETRAINED))
	for table in eagle-wing $(RULE_SETS); do $(BIN)/python benchmarks/results.py $$table --retrained $(RETRAINED) || exit; done
	$(BIN)/python benchmarks/training.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) "pip>=25.1"
	$(INSTALL) torch==2.13.0 -e ".[dev]"
	touch $@

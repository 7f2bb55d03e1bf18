"""Checks that no encoder's output ever changes, because stored weights depend on every input that it writes."""

import hashlib

import pytest

from helpers import STORED, tables_of
from solitaire_agents.games import SHIPPED, kit_for
from solitaire_agents.networks.sparse import encode
from solitaire_env import read_games
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import joined

DIGESTS = [line.split() for line in (STORED / "1.2/encoders.sha256").read_text().splitlines()]


def digest(game, version):
    ruleset = find_ruleset(game)
    records = [record for release in ("1.1", "1.2") for record in read_games(STORED / release / "games.jsonl")]
    tables = joined([tables_of(record) for record in records if record.env == ruleset.env_id])
    encoder = kit_for(ruleset).encoders[version - 1]
    numbers, starts, ends = encode(encoder, tables)
    inputs = [sorted(filter(None, numbers[start:end].tolist())) for start, end in zip(starts, ends, strict=True)]
    return hashlib.sha256(f"{encoder} {inputs}".encode()).hexdigest()


@pytest.mark.parametrize(("expected", "game", "version"), DIGESTS)
def test_an_encoder_writes_what_it_always_did(expected, game, version):
    assert digest(game, int(version)) == expected


def test_every_encoder_has_a_digest():
    games = [folder.replace("_", "-") for folder in SHIPPED]
    encoders = [(game, str(i + 1)) for game in games for i, _ in enumerate(kit_for(find_ruleset(game)).encoders)]
    assert encoders == [(game, version) for _, game, version in DIGESTS]

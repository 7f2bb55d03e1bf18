"""The list of deals that `evaluate` plays or `solve` solves."""

import functools
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.core.agent import game_seeds
from solitaire_agents.evaluation.deal_file import read_deal_file
from solitaire_env.core import pysol
from solitaire_env.core.checks import MAX_DEALS, MAX_LISTED_DEALS, whole_count
from solitaire_env.core.deals import deal_numbers
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.notation import check_stated, parse_position
from solitaire_env.starts import Games, Start, begin, pool_of, read_start

_DEALING_STREAM = 2**41


@dataclass(frozen=True)
class Deals:
    """A list of deals and positions, or one chunk of such a list."""

    items: Sequence[Start]
    about: dict[str, Any]
    """A description of the list, such as its split or its file, which JSON outputs record."""
    first_place: int = 0
    """For a chunk, the index of its first item in the whole list."""
    seed: int = 0
    """Together with a position's index in the list, this seeds the shuffle of its hidden cards."""
    is_first: np.ndarray | None = None
    """For each item, False if it repeats an earlier deal. None if no deal is repeated.

    A position never counts as a repeat, since its hidden cards are shuffled again each time.
    """

    def __len__(self) -> int:
        return len(self.items)

    @property
    def places(self) -> range:
        return range(self.first_place, self.first_place + len(self))

    @property
    def counted(self) -> int:
        return len(self) if self.is_first is None else int(np.count_nonzero(self.is_first))

    def once_each(self, values: np.ndarray) -> np.ndarray:
        """Given one value for each item, drop those of repeated deals, since replaying a deal adds no evidence."""
        return values if self.is_first is None else values[self.is_first]

    def chunks(self, size: int) -> Iterator["Deals"]:
        return (Deals(self.items[start : start + size], {}, start, self.seed) for start in range(0, len(self), size))

    def decks(self, ruleset: Ruleset) -> np.ndarray:
        if isinstance(self.items, range):
            return ruleset.numbered_decks(np.arange(len(self), dtype=np.uint64) + np.uint64(self.items[0]))
        return pool_of(ruleset, self.items).decks

    def games(self, ruleset: Ruleset) -> Games:
        if isinstance(self.items, range):
            decks = self.decks(ruleset)
            return Games(ruleset.deal(decks), decks)
        return begin(ruleset, pool_of(ruleset, self.items), game_seeds(self.seed, self.places, _DEALING_STREAM))

    def __str__(self) -> str:
        if "split" in self.about:
            start = self.about["start"]
            return f"{len(self):,} {self.about['split']} deals" + (f" from {start:,}" if start else "")
        kind = "games, with positions" if "positions" in self.about else "deals"
        source = f" from {self.about['file']}" if "file" in self.about else ""
        repeats = "" if self.is_first is None else f" (of {len(self):,} listed: a repeated deal counts once)"
        return f"{self.counted:,} {kind}{source}{repeats}"


def choose_deals(
    ruleset: Ruleset,
    deals: int | Iterable[Any] | PathLike,
    split: str = "test",
    start: int = 0,
    seed: int = 0,
    stated: Mapping[str, Any] | None = None,
) -> Deals:
    """Make the list of deals from a count (of deals in `split`), a deal file's path, or a list.

    A list may hold deal numbers, packs (all of a deal's cards, in dealing order) and positions. `stated` holds only the
    rule options that the user gave explicitly. It is needed because some deals, such as PySolFC's, must not be played
    with an option's default.
    """
    if isinstance(deals, np.void) or (isinstance(deals, str) and ("\n" in deals or pysol.PREFIX.match(deals))):
        deals = [deals]
    if not isinstance(deals, Iterable | Path):
        count = whole_count("the number of deals", deals, 1, MAX_DEALS)
        return Deals(deal_numbers(split, count, start), {"count": count, "split": split, "start": int(start)})
    if (split, start) != ("test", 0):
        raise InputError("split and start apply only when deals is a count: leave them out with a file or a list")
    stated = ruleset.options if stated is None else stated
    if isinstance(deals, str | Path):
        return _listed(ruleset, stated, read_deal_file(deals), f"{deals}, line", {"file": str(deals)}, seed)
    return _listed(ruleset, stated, enumerate(deals), "deals, item", {}, seed)


def _listed(
    ruleset: Ruleset,
    stated: Mapping[str, Any],
    entries: Iterable[tuple[int, Any]],
    where: str,
    about: dict[str, Any],
    seed: int,
) -> Deals:
    items = []
    digest = hashlib.sha256()
    read_text = functools.lru_cache(1024)(lambda text: _read_deal(ruleset, stated, text))
    for number, entry in islice(entries, MAX_LISTED_DEALS + 1):
        try:
            item = read_text(entry) if isinstance(entry, str) else read_start(ruleset, entry)
        except InputError as error:
            raise InputError(f"{where} {number}: {error}") from None
        items.append(item)
        digest.update(f"{item!r}\n".encode() if isinstance(item, int | bytes) else item.tobytes())
    if not 0 < len(items) <= MAX_LISTED_DEALS:
        fault = f"more than the limit of {MAX_LISTED_DEALS:,}" if items else "no"
        raise InputError(f"{about.get('file', 'the list')} has {fault} deals")

    about = {"count": len(items), **about, "sha256": digest.hexdigest()}
    positions = sum(isinstance(item, np.void) for item in items)
    if positions:
        about["positions"] = positions
    is_first = _is_first(ruleset, items)
    if is_first.all():
        return Deals(items, about, seed=seed)
    return Deals(items, about | {"distinct": int(is_first.sum()) - positions}, seed=seed, is_first=is_first)


def _is_first(ruleset: Ruleset, items: list[Start]) -> np.ndarray:
    """Return whether each item is the first listing of its deal, whether given by number or as a list of cards."""
    has_packs = any(isinstance(item, bytes) for item in items)
    numbers = [item for item in items if isinstance(item, int)] if has_packs else []
    packs = {number: deck.tobytes() for number, deck in zip(numbers, ruleset.numbered_decks(numbers), strict=True)}
    seen: set[int | bytes] = set()
    is_first = np.ones(len(items), np.bool_)
    for place, item in enumerate(items):
        if not isinstance(item, np.void):
            deal = packs.get(item, item) if isinstance(item, int) else item
            is_first[place] = deal not in seen
            seen.add(deal)
    return is_first


def _read_deal(ruleset: Ruleset, stated: Mapping[str, Any], text: str) -> Start:
    if re.fullmatch(r"[-+\d\s.,;'eE]+", text):
        # pandas writes 13 as 13.0 in a column that has blanks. Such a float is exact only up to 15 digits.
        digits = re.fullmatch(r"\s*(\d{1,30})(\.0)?\s*", text)
        if not digits or (digits[2] and len(digits[1]) > 15):
            raise InputError(
                f"{text[:40]!r} is not one deal number in plain digits (in a spreadsheet, format the column as text)"
            )
        return read_start(ruleset, int(digits[1]))
    if "\n" not in text and not pysol.PREFIX.match(text) and len(re.findall(r"[^\s,;]+", text)) < ruleset.cards // 2:
        raise InputError(
            f"{text[:40]!r} is neither one deal number nor a whole pack (all of a deal's cards, in order); "
            "start a title or a note with '# '"
        )
    if pysol.PREFIX.match(text):
        check_stated(ruleset, stated, text.strip()[:40])
    elif ":" in text:
        parse_position(text, ruleset.env_id, **stated)  # Raises if the text omits a rule option that must be stated.
    return read_start(ruleset, text)

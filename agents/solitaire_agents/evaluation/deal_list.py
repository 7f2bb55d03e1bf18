"""The list of deals that an evaluation plays or the solver solves."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.evaluation.deal_file import read_deal_file
from solitaire_env.core.checks import MAX_DEALS, MAX_LISTED_DEALS, whole_number
from solitaire_env.core.deals import LAST_DEAL, deal_numbers
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike
from solitaire_env.core.ruleset import Ruleset


@dataclass(frozen=True)
class Deals:
    items: Sequence[int | bytes]
    """Deal numbers, and decks."""
    about: dict[str, Any]
    first_place: int = 0

    def __len__(self) -> int:
        return len(self.items)

    @property
    def places(self) -> range:
        return range(self.first_place, self.first_place + len(self))

    def chunks(self, size: int) -> Iterator["Deals"]:
        return (Deals(self.items[start : start + size], {}, start) for start in range(0, len(self), size))

    def decks(self, ruleset: Ruleset) -> np.ndarray:
        if isinstance(self.items, range):
            return ruleset.numbered_decks(np.arange(len(self), dtype=np.uint64) + np.uint64(self.items[0]))
        decks = ruleset.numbered_decks([item if isinstance(item, int) else 0 for item in self.items])
        for deck, item in zip(decks, self.items, strict=True):
            if isinstance(item, bytes):
                deck[:] = np.frombuffer(item, np.int8)
        return decks

    def __str__(self) -> str:
        if "split" in self.about:
            return f"{len(self):,} {self.about['split']} deals" + (
                f" from {start:,}" if (start := self.about["start"]) else ""
            )
        return f"{len(self):,} deals" + (f" from {self.about['file']}" if "file" in self.about else "")


def choose_deals(ruleset: Ruleset, deals: int | Iterable[Any] | PathLike, split: str = "test", start: int = 0) -> Deals:
    """Take a count of a split's deals, a list of numbers and packs, or a file's path."""
    if not isinstance(deals, Iterable | Path):
        count = whole_number("the number of deals", deals, 1, MAX_DEALS)
        return Deals(deal_numbers(split, count, start), {"count": count, "split": split, "start": int(start)})
    if (split, start) != ("test", 0):
        raise InputError("split and start go with a number of deals, not with a file or a list")
    if isinstance(deals, str | Path):
        return _listed(ruleset, read_deal_file(deals), f"{deals}, line", {"file": str(deals)})
    return _listed(ruleset, enumerate(deals), "deals, item", {})


def _listed(ruleset: Ruleset, entries: Iterable[tuple[int, Any]], where: str, about: dict[str, Any]) -> Deals:
    items, digest = [], hashlib.sha256()
    for number, entry in islice(entries, MAX_LISTED_DEALS + 1):
        try:
            items.append(_read_deal(ruleset, entry))
        except InputError as error:
            raise InputError(f"{where} {number}: {error}") from None
        digest.update(f"{items[-1]!r}\n".encode())
    if not 0 < len(items) <= MAX_LISTED_DEALS:
        fault = f"more than the limit of {MAX_LISTED_DEALS:,}" if items else "no"
        raise InputError(f"{about.get('file', 'the list')} has {fault} deals")
    return Deals(items, {"count": len(items), **about, "sha256": digest.hexdigest()})


def _read_deal(ruleset: Ruleset, entry: Any) -> int | bytes:
    if isinstance(entry, str) and re.fullmatch(r"[-+\d\s.,;'eE]+", entry):
        if not re.fullmatch(r"\s*\d{1,30}\s*", entry):
            raise InputError(
                f"{entry[:40]!r} is not one deal number in plain digits (a spreadsheet must keep them as text)"
            )
        entry = int(entry)
    if isinstance(entry, str) and len(re.findall(r"[^\s,;]+", entry)) < ruleset.cards // 2:
        raise InputError(
            f"{entry[:40]!r} is neither one deal number nor a whole pack; start a title or a note with '# '"
        )
    if isinstance(entry, Iterable):
        return ruleset.read_deck(entry).tobytes()
    return whole_number("a deal number", entry, 0, LAST_DEAL)

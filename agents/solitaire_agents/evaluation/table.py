"""An evaluation's figures as a table of text."""

from typing import Any

from tabulate import tabulate

from solitaire_agents.evaluation.job import describe_rules
from solitaire_agents.evaluation.winnability import percent_range


def draw_table(figures: dict[str, Any]) -> str:
    agents = figures["agents"]
    rows = []
    for name, agent in agents.items():
        row = _row(agent_label(name, agent), agent)
        if agent["share_of_winnable"]:
            row["of winnable"] = percent_range(agent["share_of_winnable"])
        if paired := agent["against_first"]:
            low, high = (100 * end for end in paired["interval"])
            row[f"points over {next(iter(agents))}"] = f"{100 * paired['difference']:+.2f} ({low:+.2f} to {high:+.2f})"
            row["won alone"] = f"{paired['only_this_won']:,} to {paired['only_first_won']:,}"
        rows.append(row)
    rows += [_row(f"{name}: mean of {len(group['runs'])} runs", group) for name, group in figures["groups"].items()]
    notes = [
        f"{name} was trained on other rules: {describe_rules(agent['trained_rules'])}"
        for name, agent in agents.items()
        if agent["trained_rules"] not in (None, figures["rules"])
    ]
    return "\n".join([tabulate(rows, "keys", disable_numparse=True, stralign="right", colalign=["left"]), *notes])


def agent_label(name: str, figures: dict[str, Any]) -> str:
    return name if figures["agent"] == name else f"{name} ({figures['agent']})"


def _row(label: str, figures: dict[str, Any]) -> dict[str, str]:
    return {
        "agent": label,
        "win rate": f"{figures['win_rate']:.2%}",
        "95% interval": percent_range(figures["interval"]),
        "cards": f"{figures['mean_cards']:.1f}",
    }

"""The parts of an optimization's report in words, for every format that shows one."""

from collections.abc import Sequence

from skilled.contract.fingerprints import first_few
from skilled_plugins.optimization.report import Fate, Gain, OptimizeReport
from skilled_plugins.wording import Spending, count, points

FATES: dict[Fate, str] = {
    "dropped": "dropped",
    "lost": "lost",
    "built_on": "built on",
    "not_proven": "not proven",
    "proven": "proven",
    "unfinished": "unfinished",
}
TRIALS_TO_SETTLE = 60
"""The most that one case can take to be cleared."""


def gain_in_words(gain: Gain) -> str:
    if gain.high is None:
        return f"{points(gain.value)} points (with 95% confidence, at least {points(gain.low)})"
    return f"{points(gain.value)} points (95% interval {points(gain.low)} to {points(gain.high)})"


def waiting_for(what_is_known: str, cases: Sequence[str]) -> str:
    """A note on a search that stopped before these cases were cleared."""
    more = TRIALS_TO_SETTLE + 2 * len(cases)
    return (
        f"{what_is_known}, but it is not offered until more trials show that it does not harm these cases: "
        f"{first_few(cases)}. A resume with room for {more:,} more usually settles that."
    )


def cost_in_words(report: OptimizeReport) -> str:
    def price(spending: Spending) -> str:
        known = spending.usage and spending.usage.known_usd is not None
        return spending.cost_text if known else f"{spending.tokens_text} tokens, cost unknown"

    whole = f"It took {count(report.trials, 'trial')}"
    if not (report.usage and (report.usage.known_usd is not None or report.usage.tokens)):
        among = f", counting {count(report.proposals, 'turn')} of the proposer" * bool(report.proposals)
        return f"{whole}{among}. The cost is unknown."
    share = f" The proposer had {report.proposals:,} of those ({price(Spending(report.proposer_usage))})."
    return f"{whole} ({price(Spending(report.usage))}).{share * bool(report.proposals)}"

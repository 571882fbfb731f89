"""The parts of an optimization's report in words, for every format that shows one."""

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


def gain_in_words(gain: Gain) -> str:
    if gain.high is None:
        return f"{points(gain.value)} points (with 95% confidence, at least {points(gain.low)})"
    return f"{points(gain.value)} points (95% interval {points(gain.low)} to {points(gain.high)})"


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

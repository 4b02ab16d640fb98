"""A verdict in plain words. Every figure and answer here was decided in `evaluation.verdict`."""

from prefbench.errors import names_flags, option
from prefbench.evaluation.verdict import CONTROL, LOGIT, Difference, Finding, Verdict
from prefbench.render.sheet import Interval, Number, worded

GAP_FORM = "+.4f"
_QUESTIONS = {"personal": "Do personal tastes matter?", "correlation": "Does correlation matter?"}
_CONTROLS = {"personal": LOGIT, "correlation": CONTROL}
_REASONS = {
    "gain": "{evidence}.",
    "no-gain": "{evidence}, which rules out a gain of {worth:g}.",
    "wide": "{evidence}, which is too wide to tell.",
    "unlearned": "{evidence}, but these answers are too few for a small gain to have been learned.",
    "lone-choices": "{evidence}, but single choices by strangers can hide most of it.",
    "other-model": "No correlated probit gains, but {evidence}, which may have other causes.",
    "few-people": "There are too few {unit} to say.",
    "no-context": "No model had another answer by the same person to go on.",
    "anonymous-pairs": (
        "Pairs cannot show it, nor can one fixed set, with nothing else known of a person."
    ),
    "no-control": "That takes {control}, as the control: {call}",
    "no-candidate": "That takes a model of personal tastes: {call}",
    "no-correlated": "That takes a correlated model: {call}",
}


def verdict_lines(verdict: Verdict) -> list[str]:
    """The best model, then the two questions. One model alone has no verdict."""
    if (evidence := verdict["best_evidence"]) is None:
        return []
    best = f"{verdict['best']} has the lowest log-loss"
    if verdict["clear"]:
        best += f": {_gap(evidence)}."
        if verdict["close"]:
            best += f" Its lead over {_listed(verdict['close'])} is small or unclear."
    elif verdict["close"]:
        best += f", but its lead over {_listed(verdict['close'])} is small or unclear."
    else:
        best += f": {_gap(evidence)}."
    findings = verdict["findings"].items()
    return [best, *(_answered(question, finding, verdict) for question, finding in findings)]


def _call() -> str:
    models = [LOGIT, CONTROL, "probit-ranking"]
    flags = " ".join(option("--model", model) for model in models)
    return f"`{flags}`" if names_flags() else f"`models={models}`"


def _answered(question: str, finding: Finding, verdict: Verdict) -> str:
    evidence = finding["evidence"]
    if finding["answer"] == "yes" and evidence == verdict["best_evidence"]:
        return f"{_QUESTIONS[question]} Yes."
    reason = _REASONS[finding["cause"]].format(
        evidence=evidence and f"{evidence['model']} has {_gap(evidence)}",
        worth=verdict["smallest_gain"],
        unit=verdict["unit"],
        call=_call(),
        control=_CONTROLS[question],
    )
    if evidence and evidence["rival"] is None and finding["answer"] == "no" and verdict["clear"]:
        reason += " What beats the logit here is the shape of the noise."
    more = finding["more_people"]
    advice = f" About {more:,} more {verdict['unit']} should settle it." if more else ""
    return f"{_QUESTIONS[question]} {finding['answer'].capitalize()}. {reason}{advice}"


def _gap(evidence: Difference) -> str:
    value, (low, high) = Number(evidence["difference"], GAP_FORM), evidence["interval"]
    rival = evidence["rival"] or "itself told nothing of the person"
    return f"Δ log-loss {worded(value)} {worded(Interval(low, high, GAP_FORM))} vs {rival}"


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

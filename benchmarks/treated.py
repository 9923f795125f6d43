"""Coverage of the effect on the treated, of estimates past blanks, and of bands, on simulators outside Statewise."""

from functools import cache

import numpy as np
import pandas as pd
from intervals import asked, covers
from scipy.special import expit
from timing import table

TRUTH_SIZE = 1_000_000
KINDS = "band", "interval"
POLICIES = "action A; policy on: A[t] ~ 1; policy off: A[t] ~ 0"
FOLLOW_UP = f"""sex, L[t] -> A[t], Y[t]; L[t], A[t] -> L[t+1]; A[t] -> Y[t], A[t+1]; reward Y[t]
    terminal Y[t] == 1; censored at end; start fresh; {POLICIES}"""
SURGERY = "age, score -> A, Y; A -> Y; action A; reward Y; policy on: A ~ 1; policy off: A ~ 0"
LABS = f"L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1]; reward Y[t]; start fresh; {POLICIES}"


def follow_up(seed, size, action=None, steps=12):
    """A rare event, a habit of treatment, and drop-out of the sick. Under an `action` nobody is lost."""
    rng, frames = np.random.default_rng(seed), []
    sex, sick, treated = rng.integers(2, size=size), rng.random(size) < 0.3, np.zeros(size, bool)
    is_there, first = np.ones(size, bool), np.zeros(size, bool)
    for t in range(1, steps + 1):
        natural = rng.random(size) < 0.15 + 0.25 * sick + 0.05 * sex + 0.45 * treated
        first = first | (natural & (t == 1))
        treated = natural if action is None else np.full(size, action, bool)
        event = rng.random(size) < 0.01 + 0.05 * sick * (1 - 0.6 * treated)
        row = {"id": np.arange(size), "sex": sex, "L": sick, "A": treated, "Y": event, "first": first}
        frames.append(pd.DataFrame({name: cells[is_there] * 1 for name, cells in row.items()}).assign(time=t))
        is_there &= ~event & (rng.random(size) >= (0.02 + 0.05 * sick) * (action is None))
        sick = rng.random(size) < 0.1 + 0.75 * sick - 0.08 * treated
    return pd.concat(frames, ignore_index=True)


@cache
def true_curves(among="time > 0"):
    """The risks under `on` and `off`."""
    cohorts = (follow_up(0, TRUTH_SIZE, action).query(among) for action in (1, 0))
    return [logs.groupby("time").Y.sum().cumsum().to_numpy() / (logs.time == 1).sum() for logs in cohorts]


def surgery(seed, size):
    """One decision. Treatment follows the score, and the gain bends at a score of 0."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=size)
    score = 0.5 * age + rng.normal(size=size)
    treated = rng.random(size) < np.clip(expit(score - 0.5 * age - 0.5), 0.1, 0.8)
    gain = 0.5 + np.maximum(score, 0)
    outcome = np.abs(age) + score + treated * gain + rng.standard_t(5, size)
    return pd.DataFrame({"age": age, "score": score, "A": treated * 1, "Y": outcome, "gain": gain})


def labs(seed, size, action=None):
    rng, frames = np.random.default_rng(seed), []
    level = rng.normal(size=size)
    for t in (1, 2, 3):
        treated = (rng.random(size) < expit(0.8 * level)) * 1 if action is None else np.full(size, action)
        outcome = rng.normal(level + treated * (0.5 - np.abs(level)))
        frames.append(pd.DataFrame({"id": np.arange(size), "time": t, "L": level, "A": treated, "Y": outcome}))
        level = rng.normal(0.7 * level - 0.4 * treated, 0.7)
    return pd.concat(frames, ignore_index=True)


def summary(title, runs, truth):
    """Bias is in standard deviations of the estimate."""
    values = np.array([run.value for run in runs], float)
    coverage = np.mean([covers(run.interval, truth) for run in runs])
    return [title, str(len(runs)), f"{coverage:.1%}", f"{(np.nanmean(values) - truth) / np.nanstd(values):+.2f}"]


def treated(many=range(1, 401), few=range(1, 201)):
    """`estimate on vs off among A == 1`. The cohorts have 3,000 patients, 12 visits, a rare event and drop-out. The
    single decision has 1,500, with kinks and heavy tails. Truths are from a million. Bias is in standard deviations.
    """
    query, (on, off) = "estimate on vs off among A == 1", true_curves("first == 1")
    gain = surgery(0, TRUTH_SIZE).query("A == 1").gain.mean()
    rows = [
        summary("Cohort, by tables", [asked(FOLLOW_UP, follow_up(s, 3000), query) for s in many], on[-1] - off[-1]),
        summary("One decision, by regression", [asked(SURGERY, surgery(s, 1500), query) for s in few], gain),
    ]
    return table(["Logs", "Runs", "Coverage", "Bias"], rows)


def blanked(logs, name, odds, seed):
    """About a fifth of its cells."""
    return logs.assign(**{name: logs[name].mask(np.random.default_rng([seed, 1]).random(len(logs)) < odds(logs))})


def blanks(many=range(1, 401), few=range(1, 201)):
    """`estimate on vs off` with about a fifth of one variable blank at random, on the logs above and on three visits of
    1,000 patients.
    """
    on, off = true_curves()
    risk, gain = on[-1] - off[-1], surgery(0, TRUTH_SIZE).gain.mean()
    total = (labs(0, TRUTH_SIZE, 1).Y.sum() - labs(0, TRUTH_SIZE, 0).Y.sum()) / TRUTH_SIZE
    cohort, single, visits = (lambda s: follow_up(s, 3000)), (lambda s: surgery(s, 1500)), (lambda s: labs(s, 1000))
    designs = [
        ("Visits of a cohort; the action and the event", FOLLOW_UP, cohort, "L", risk, many,
         lambda rows: 0.12 + 0.15 * rows.A + 0.4 * rows.Y * rows.A),
        ("A baseline score; the action and a kink in the outcome", SURGERY, single, "score", gain, few,
         lambda rows: 0.1 + 0.07 * rows.A * np.clip(rows.Y, 0, 6) + 0.05 * (rows.age > 0)),
        ("An outcome; a step in the score", SURGERY, single, "Y", gain, few,
         lambda rows: 0.08 + 0.3 * (rows.score > 0.3)),
        ("Measured visits; the outcome", LABS, visits, "L", total, few,
         lambda rows: 0.5 * expit(rows.Y + rows.A - 0.8)),
    ]  # fmt: skip
    rows = []
    for title, script, draw, name, truth, seeds, odds in designs:
        script = f"{script}; missing {name} at random"
        runs = [asked(script, blanked(draw(s), name, odds, s), "estimate on vs off") for s in seeds]
        rows.append(summary(title, runs, truth))
    return table(["What is blank, and on what that depends", "Runs", "Coverage", "Bias"], rows)


def bands(many=range(1, 401)):
    """`estimate on vs off over time` on 400 of those cohorts: how often all 12 steps are covered at once. The risks do
    not differ by sex, so `for each sex` should give a `heterogeneity` above 0.05 as often.
    """
    (on, off), hits = true_curves(), []
    for logs in (follow_up(seed, 3000) for seed in many):
        result = asked(FOLLOW_UP, logs, "estimate on vs off over time")
        curves = (result.arms[0].curve, on), (result.arms[1].curve, off), (result.curve, on - off)
        hits.append(
            [
                *(
                    all(map(covers, (getattr(p, kind) for p in curve), truth))
                    for curve, truth in curves
                    for kind in KINDS
                ),
                (asked(FOLLOW_UP, logs, "estimate on vs off for each sex").heterogeneity or 1) > 0.05,
            ]
        )
    *shares, level = (f"{share:.1%}" for share in np.mean(hits, axis=0))
    rows = [
        [name, *shares[2 * n : 2 * n + 2]] for n, name in enumerate(("Risk if treated", "Risk if not", "Difference"))
    ]
    return table(["Curve", "Band", "Pointwise intervals"], rows) + f"\n\n`heterogeneity` is above 0.05 in {level}."


SECTIONS = {"the effect on the treated": treated, "blanks at random": blanks, "bands and subgroups": bands}

"""Studies as they are stored: durations, and emulated trials. The simulators owe nothing to Statewise."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statewise
from logs import ours
from scipy import stats
from scipy.special import expit
from timing import duration, table

POINT = """sex, age -> A, Y[t]; A -> Y[t]; reward Y[t]; terminal Y[t] == 1; censored at end; start fresh
    policy on: A ~ 1; policy off: A ~ 0\n"""
TRIALS = """L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1], A[t+1]; reward Y[t]; terminal Y[t] == 1; censored at end
    start fresh; policy on: A[t] ~ 1; policy off: A[t] ~ 0\n"""
LOSSES = {
    "At a steady rate": lambda rng, size: rng.exponential(400, size),
    "Mostly in the first days": lambda rng, size: 2_000 * rng.weibull(0.4, size),
    "Half on day 95": lambda rng, size: np.where(rng.random(size) < 0.5, 95, 400),
    "Half on day 115": lambda rng, size: np.where(rng.random(size) < 0.5, 115, 400),
}


def partly_seen_steps():
    """The risk by day 360 from `duration`, less Kaplan-Meier's on the exact days, for 200,000 people whose hazard rises
    (Weibull, shape 1.3). The true risk is 0.48. The last column counts every step that was begun as seen whole.
    """
    rows = []
    for name, losses in LOSSES.items():
        rng = np.random.default_rng(1)
        death, loss = 500 * rng.weibull(1.3, 200_000), np.minimum(losses(rng, 200_000), 400)
        frame = pd.DataFrame({"days": np.minimum(death, loss), "A": 1, "Y": 1 * (death <= loss)})

        def kaplan_meier(days, frame=frame):
            return stats.ecdf(stats.CensoredData.right_censored(days, frame.Y == 0)).cdf.evaluate(360)

        for length in (30, 90):
            session = statewise.Session()
            session.run(f"A -> Y[t]; reward Y[t]; terminal Y[t] == 1; censored at end; horizon {360 // length}")
            session.load(frame, duration="days", every=length)
            risks = (
                session.run("start fresh; estimate null")[-1].value,
                kaplan_meier(np.ceil(frame.days / length) * length),
            )
            rows.append([name, length, *(f"{risk - kaplan_meier(frame.days):+.4f}" for risk in risks)])
    return table(["People are lost", "Days a step", "Statewise", "Whole steps"], rows)


def registry(size):
    rng = np.random.default_rng(0)
    sex, age = rng.integers(2, size=size), rng.integers(40, 80, size)
    treated = rng.random(size) < expit((age - 60) / 15 + sex - 0.5)
    death = rng.exponential(6_000 * np.exp(0.4 * treated - (age - 60) / 20 - 0.3 * sex))
    loss = np.minimum(rng.exponential(6_000, size), 1_800)
    days = np.ceil(np.minimum(death, loss)).astype(int)
    return pd.DataFrame(
        {"id": range(size), "days": days, "sex": sex, "age": age, "A": 1 * treated, "Y": 1 * (death <= loss)}
    )


def months(rng, level, count, policy=None):
    """Rows of people who start untreated at these levels. Only the untreated who are well enough are eligible."""
    size, frames = len(level), []
    treated, is_followed = np.zeros(size, bool), np.ones(size, bool)
    for t in range(count):
        eligible = ~treated & (level < 2)
        treated = (
            rng.random(size) < np.where(treated, 0.9, 0.1 + 0.1 * level) if policy is None else np.full(size, policy)
        )
        event = rng.random(size) < 0.03 + 0.04 * level - 0.02 * treated
        cells = {"id": range(size), "t": t, "eligible": 1 * eligible, "L": level, "A": 1 * treated, "Y": 1 * event}
        frames.append(pd.DataFrame(cells)[is_followed])
        is_followed &= ~event & ((rng.random(size) > 0.03) | (policy is not None))
        level = np.clip(level + (rng.random(size) < 0.3 - 0.15 * treated) - (rng.random(size) < 0.2), 0, 2)
    return pd.concat(frames)


def people(seed, size, count=12):
    rng = np.random.default_rng(seed)
    return months(rng, rng.integers(3, size=size), count)


def speed():
    """`load` from CSV and `estimate on vs off` with its interval, in a fresh process. The people with durations have
    a sex and an age in years. The trials come from 12 months of rows, with a covariate of three levels.
    """
    jobs = {
        "1,000,000 durations, 60 steps": (registry(10**6), POINT, "duration days, every 30"),
        "{:,} person-trials, 12 steps": (people(0, 7_750), TRIALS, "from each eligible == 1"),
    }
    rows = []
    for name, (frame, model, options) in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder) / "logs.csv", index=False)
            _, cpu, megabytes = ours(f'{model} load "{path}" {options}; estimate on vs off')
        trials = frame.get("eligible", frame.A).sum()
        rows.append([name.format(trials), duration(cpu), f"{megabytes:,.0f} MB"])
    return table(["Study", "CPU time", "Peak memory"], rows)


def emulated_trials():
    """`from each` on 400 cohorts of 1,500 people over 12 months, with drop-out, for the risks over four months of
    always and never treating. The truth is from two million trials a policy, started as in a million people.
    """
    rng = np.random.default_rng(0)
    starts = rng.choice(people(0, 10**6).query("eligible == 1").L, 2 * 10**6)
    on, off = (months(rng, starts, 4, policy).Y.sum() / len(starts) for policy in (True, False))
    hits = []
    for seed in range(1, 401):
        session = statewise.Session()
        session.run(TRIALS + "horizon 4")
        session.load(people(seed, 1_500), from_each="eligible == 1")
        (found,) = session.run("estimate on vs off")
        pairs = zip((found, *found.arms), (on - off, on, off), strict=True)
        hits.append([each.interval[0] <= truth <= each.interval[1] for each, truth in pairs])
    names = "Difference", "Risk if always treated", "Risk if never treated"
    return table(
        ["Interval", "Coverage"], [[n, f"{share:.1%}"] for n, share in zip(names, np.mean(hits, 0), strict=True)]
    )


SECTIONS = {"partly seen steps": partly_seen_steps, "durations and trials": speed, "emulated trials": emulated_trials}

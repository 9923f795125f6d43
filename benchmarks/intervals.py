"""How often 95% intervals hold the true value, on logs from simulators that owe nothing to Statewise."""

import time
from collections import defaultdict

import numpy as np
import pandas as pd
import statewise
from fitted_q_peer import fitted_q
from scipy.special import expit
from timing import table
from worlds import WORLDS


def asked(script, logs, query, **options):
    session = statewise.Session()
    session.run(script)
    session.load(logs.filter(regex=r"^(?!paid)[^[]*$"), **options)
    return session.run(query)[-1]


def with_cpu_time(job, *arguments):
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def hard_worlds():
    """`estimate g` on 40 sets of logs from each world of `benchmarks/worlds.py`, beside fitted Q evaluation with
    LightGBM. The truth is the mean of 400,000 episodes under the policy. Error is the root mean square. It, the median
    width and the CPU time are ours over fitted Q's error, error and time, so below 1 is better.
    """
    rows = []
    for name, world in WORLDS.items():
        truth, runs = world.value(), []
        for logs in map(world.logs, range(40)):
            ours, our_time = with_cpu_time(asked, world.script, logs, "estimate g")
            (theirs, _), their_time = with_cpu_time(fitted_q, world, logs, world.rule)
            error = np.nan if ours.value is None else ours.value - truth
            runs.append(
                (error, theirs - truth, covers(ours.interval, truth), np.ptp(ours.interval), our_time / their_time)
            )
        errors, their_errors, hits, widths, times = np.transpose(runs)
        unit = np.sqrt(np.mean(their_errors**2))
        ratios = np.sqrt(np.nanmean(errors**2)) / unit, np.median(widths) / unit, np.median(times)
        shares = f"{np.isfinite(errors).mean():.0%}", f"{hits.mean():.0%}"
        rows.append([name, world.__doc__.rstrip("."), *shares, *(f"{each:.2f}" for each in ratios)])
    return table(["World", "What is hard", "Answered", "Coverage", "Error", "Width", "Time"], rows)


SHAPES = {
    "A jump along a sum of all eight": lambda x: np.linspace(-1, 1, 8) @ x > 0.5,
    "High at both ends of that sum": lambda x: np.abs(np.linspace(-1, 1, 8) @ x) > 2,
    "A wave in each": lambda x: np.sin(3 * x + 1).sum(axis=0),
    "Four slanted jumps, each in two": lambda x: (x[::2] + 0.5 * x[1::2] > 0.4).sum(axis=0),
    "Four discs": lambda x: (np.hypot(x[::2], x[1::2] + 0.5) < 1.3).sum(axis=0),
    "Six slanted jumps, each in three": lambda x: (x[:6] + x[1:7] - 0.5 * x[2:] > 0).sum(axis=0),
}


def intricate_confounders():
    """One treatment of 4,000 people with eight measurements, in 100 sets of logs. One function of them drives the
    treatment, and moves the outcome by as much as the noise does. Bias is in standard deviations of the estimate.
    """
    names, rows = [f"x{n}" for n in range(8)], []
    script = f"{', '.join(names)} -> A, Y; A -> Y; reward Y; policy g: A ~ 1"
    for name, shape in SHAPES.items():
        usual, found = shape(np.random.default_rng(0).normal(size=(8, 10**6))), []
        for rng in map(np.random.default_rng, range(1, 101)):
            x = rng.normal(size=(8, 4000))
            harm = (shape(x) - usual.mean()) / usual.std()
            treated = rng.binomial(1, 0.1 + 0.8 * expit(harm - 0.5))
            logs = pd.DataFrame(x.T, columns=names).assign(A=treated, Y=rng.normal(harm + treated))
            found.append(asked(script, logs, "estimate g"))
        errors, hits = np.transpose([(each.value - 1, covers(each.interval, 1)) for each in found])
        rows.append([name, f"{hits.mean():.0%}", f"{errors.mean() / errors.std():+.1f}"])
    return table(["Shape", "Coverage", "Bias"], rows)


def learned_policies():
    """`learn h` on 20 sets of logs. Its interval is set against that policy's own true value, from 20,000 episodes.
    The gain is the true gain over the logged behaviour, as a share of that of fitted Q iteration on all the logs.
    """
    rows = []
    for name in ("Warehouse", "Triage", "Spending", "Pilot"):
        world, runs = WORLDS[name], []
        logged = world.play(100_000, 0).paid.sum() / 100_000
        for logs in map(world.logs, range(20)):
            learned = asked(world.script, logs, "learn h")
            ours = world.value(lambda state, t, h=learned.decide: h(pd.DataFrame(state), t=t), 20_000)
            runs.append((covers(learned.interval, ours), ours, world.value(fitted_q(world, logs)[1], 20_000)))
        hits, ours, theirs = np.mean(runs, axis=0)
        rows.append([name, f"{hits:.0%}", f"{(ours - logged) / (theirs - logged):.2f}"])
    return table(["World", "Coverage", "Gain"], rows)


CLINICS = """sex, L[t] -> A[t], Y[t]; L[t], A[t] -> L[t+1]; A[t] -> Y[t]; action A; reward Y[t]
    terminal Y[t] == 1; censored at end; start fresh; policy on: A[t] ~ 1; policy off: A[t] ~ 0"""


def clinics(seed, sites, spread=0.0, action=None):
    """Four visits for 40 patients at each site. `spread` is that of the sites' log odds of being sick."""
    rng, size = np.random.default_rng(seed), 40 * sites
    site, sex = np.arange(size) // 40, rng.integers(2, size=size)
    sick = (rng.random(size) < expit(rng.normal(-0.5, spread, sites)[site])) * 1
    is_there, frames = np.ones(size, bool), []
    for t in range(1, 5):
        treated = (rng.random(size) < 0.3 + 0.3 * sick + 0.1 * sex) * 1 if action is None else np.full(size, action)
        event = (rng.random(size) < 0.03 + 0.15 * sick + 0.03 * sex - 0.02 * treated) * 1
        row = {"id": np.arange(size), "time": t, "site": site, "sex": sex, "L": sick, "A": treated, "Y": event}
        frames.append(pd.DataFrame(row)[is_there])
        is_there &= (event == 0) & (rng.random(size) >= (0.03 + 0.08 * sick) * (action is None))
        sick = (rng.random(size) < 0.1 + 0.8 * sick - 0.1 * treated) * 1
    return pd.concat(frames)


def true_risks(spread, among="time > 0", per=1):
    return [clinics(0, 25_000, spread, action).query(among).Y.sum() / (per * 10**6) for action in (1, 0)]


def results():
    """`estimate on vs off` on 400 cohorts of 1,600 patients, with an event, drop-out and four visits. In the clustered
    design, 40 sites differ widely in how sick their patients are. The truth is from a million patients a policy.
    """
    (on, off), early, men = true_risks(0), true_risks(0, "time <= 2"), true_risks(0, "sex == 1", 0.5)
    clustered, hits = true_risks(2), defaultdict(list)
    for seed in range(1, 401):
        logs = clinics(seed, 40)
        whole = asked(CLINICS, logs, "estimate on vs off over time")
        hits["Difference"].append(covers(whole.interval, on - off))
        hits["Ratio"].append(covers(whole.ratio_interval, on / off))
        hits["Curve of a risk, at step 2"].append(covers(whole.arms[0].curve[1].interval, early[0]))
        hits["Curve of a difference, at step 2"].append(covers(whole.curve[1].interval, early[0] - early[1]))
        group = asked(CLINICS, logs, "estimate on vs off where sex == 1")
        hits["Difference in a subgroup"].append(covers(group.interval, men[0] - men[1]))
        sites = asked(CLINICS, clinics(seed, 40, 2), "estimate on vs off", cluster="site")
        hits["Clustered risk"].append(covers(sites.arms[0].interval, clustered[0]))
        hits["Clustered difference"].append(covers(sites.interval, clustered[0] - clustered[1]))
    return table(["Interval", "Coverage"], [[name, f"{np.mean(each):.1%}"] for name, each in hits.items()])


DOSING = """L[t] -> A[t], Y[t], L[t+1]; A[t] -> Y[t], L[t+1]; action A; reward Y[t]; start fresh
    policy shift: A[t] ~ natural(A[t]) + 5; policy rule: A[t] ~ 45 + 8 * L[t]"""
DOSES = {"shift": lambda level, natural: natural + 5, "rule": lambda level, natural: 45 + 8 * level}


def dosing(seed, size, policy=lambda level, natural: natural):
    rng, frames = np.random.default_rng(seed), []
    level = rng.normal(size=size)
    for t in (1, 2, 3):
        dose = policy(level, 20 + 8 * level + rng.gamma(4, 6, size))
        score = rng.normal(np.minimum(dose, 50) / 10 - np.maximum(dose - 60, 0) / 15 - np.abs(level))
        frames.append(pd.DataFrame({"id": np.arange(size), "time": t, "L": level, "A": dose, "Y": score}))
        level = rng.normal(0.6 * level - (dose - 45) / 40, 0.8)
    return pd.concat(frames)


def continuous_doses():
    """200 sets of 1,000 episodes of three skewed doses, whose benefit levels off and then falls."""
    rows = []
    for name, policy in DOSES.items():
        truth = dosing(0, 10**6, policy).Y.sum() / 10**6
        found = [asked(DOSING, dosing(seed, 1000), f"estimate {name}") for seed in range(1, 201)]
        shares = [(each.value is not None, covers(each.interval, truth)) for each in found]
        rows.append([name.capitalize(), *(f"{share:.1%}" for share in np.mean(shares, axis=0))])
    return table(["Policy", "Answered", "Coverage"], rows)


SECTIONS = {
    "values on hard logs": hard_worlds,
    "intricate confounders": intricate_confounders,
    "learned policies": learned_policies,
    "contrasts, curves, subgroups and clusters": results,
    "continuous actions": continuous_doses,
}

"""`estimate` and `learn`, beside pygformula, mdpsolver and quantecon."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import process_time

import mdpsolver
import numpy as np
import pandas as pd
import statewise
from lightgbm import LGBMRegressor
from quantecon.markov import DiscreteDP
from scipy.sparse import csr_array, csr_matrix
from statewise.engine.planning.policy_iteration import policy_iteration
from timing import duration, in_turns, seconds, table

HERE = Path(__file__).parent
SURVIVAL = """
    L3 ~ choice(5..10)
    L1[t] ~ bernoulli(logistic(-0.8 + 0.6 * L1[t-1] - 0.4 * A[t-1] + 0.05 * L3))
    L2[t] ~ normal(0.3 * L2[t-1] + 0.5 * L1[t] - 0.8 * A[t-1], 0.8)
    A[t] ~ bernoulli(logistic(0.3 + 0.5 * L1[t] + 0.3 * L2[t] + 0.5 * A[t-1]))
    Y[t] ~ bernoulli(logistic(-1.7 + 0.5 * L1[t] + 0.3 * L2[t] - 1.1 * A[t]))
    action A; reward Y[t]; horizon 7; terminal Y[t] == 1; start fresh
    policy never: A[t] ~ 0; policy always: A[t] ~ 1; policy dynamic: A[t] ~ L1[t]
"""
CURVES = "estimate always, dynamic vs never over time using S[t] = <L3, L1[t], L2[t], A[t-1]>"
STATES, ACTIONS, DISCOUNT = 20_000, 9, 0.95


def survival_file(folder):
    if path := os.environ.get("PYGFORMULA_DATA"):
        return Path(path)
    frame = statewise.run(SURVIVAL + "simulate 2500 episodes seed 1")[-1].to_frame().query("time <= 7")
    frame.assign(t0=frame.time - 1).drop(columns="time").to_csv(path := Path(folder) / "survival.csv", index=False)
    return path


def beside_pygformula():
    """The risk curves of three strategies, with their differences and intervals, from a CSV file of 2,500 patients over
    7 visits. pygformula runs 20 bootstraps. Both times are CPU time, include reading the file, and leave out imports.
    The logs are simulated in the shape of its `basicdata_nocomp` example, unless `PYGFORMULA_DATA` names that file.
    `PYGFORMULA_PYTHON` may name an interpreter that has pygformula. "Inside" counts the steps at which its risk lies
    within our interval.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = survival_file(folder)
        script = f'{SURVIVAL}load "{path}" id id, time t0; {CURVES}'
        loaded, result = statewise.run(script)
        start = process_time()
        statewise.run(script)
        ours = process_time() - start
        command = [os.environ.get("PYGFORMULA_PYTHON", sys.executable), str(HERE / "pygformula_peer.py"), str(path)]
        peer = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    times = [f"{loaded.rows:,}", duration(ours), duration(peer["seconds"]), f"{peer['seconds'] / ours:.0f}"]
    rows = []
    for arm in result.arms:
        theirs = peer["curves"][arm.policy]
        inside = sum(
            own.interval[0] <= risk <= own.interval[1] for own, (risk, _, _) in zip(arm.curve, theirs, strict=True)
        )
        risks = ("{:.3f} ({:.3f} to {:.3f})".format(*each) for each in ([arm.value, *arm.interval], theirs[-1]))
        rows.append([arm.policy, *risks, f"{inside} of {len(theirs)}"])
    speed = table(["Rows", "Statewise", "pygformula", "Ratio"], [times])
    return f"{speed}\n\n{table(['Strategy', 'Our risk at step 7', 'Its risk', 'Inside'], rows)}"


def decision_problem(successors, spread):
    """Each cell leads to some states within `spread` of its own."""
    random, cells = np.random.default_rng(0), STATES * ACTIONS
    state = np.repeat(np.arange(STATES), ACTIONS)
    targets = (state[:, None] + random.integers(-spread, spread + 1, (cells, successors))) % STATES
    places = np.repeat(np.arange(cells), successors), targets.ravel()
    moves = csr_array((random.dirichlet(np.ones(successors), cells).ravel(), places), shape=(cells, STATES))
    return state, random.random(cells), moves


def by_mdpsolver(rewards, moves):
    def nested(values):
        rows = [row.tolist() for row in np.split(values, moves.indptr[1:-1])]
        return [rows[start : start + ACTIONS] for start in range(0, len(rows), ACTIONS)]

    lists = {"tranMatProbs": nested(moves.data), "tranMatColumns": nested(moves.indices)}

    def prepare():
        model = mdpsolver.model()
        model.mdp(discount=DISCOUNT, rewards=rewards.reshape(STATES, ACTIONS).tolist(), **lists)
        return model

    time, model = seconds(lambda model: model.solve(tolerance=1e-6) or model, 3, prepare)
    return time, np.array(model.getValueVector())


def by_us_and_quantecon(state, rewards, moves):
    problem = DiscreteDP(rewards, csr_matrix(moves), DISCOUNT, state, np.tile(np.arange(ACTIONS), STATES))
    return in_turns(
        lambda _: policy_iteration(state, rewards, moves, DISCOUNT)[1],
        lambda _: problem.solve("modified_policy_iteration", epsilon=1e-6).v,
    )


def beside_mdp_solvers():
    """Random problems of 20,000 states and 9 actions, discounted by 0.95. Only the solving is timed. The peers run
    modified policy iteration to a tolerance of 1e-6, and `learn` runs its own to about 1e-11.
    """
    rows = []
    for name, shape in {"5, anywhere": (5, STATES), "30, anywhere": (30, STATES), "10, nearby": (10, 20)}.items():
        problem = decision_problem(*shape)
        (ours, values), by_quantecon = by_us_and_quantecon(*problem)
        rows.append([name, duration(ours)])
        for time, theirs in (by_mdpsolver(*problem[1:]), by_quantecon):
            assert np.ptp(theirs - values) < 1e-3
            rows[-1] += duration(time), f"{time / ours:.1f}"
    return table(["Next states of a cell", "Statewise", "mdpsolver", "Ratio", "quantecon", "Ratio"], rows)


def table_1_from_samples():
    """Each policy that `examples/table1_as_run.cg` learns from endless logs is learned again from 100,000 sampled
    episodes of 506 weeks. Both are then valued exactly. The time is that of `learn`, with its held-out estimate.
    """
    session, rows = statewise.Session(), []
    for number, line in enumerate(re.split(r"\n(?! )", (HERE.parent / "examples" / "table1_as_run.cg").read_text())):
        lessons = re.findall(r"learn (\w+) (.*?) exactly( anyway)?", line)
        if not line.startswith("compare"):
            session.run(f"simulate 100000 episodes seed {number}" if lessons else line)
        for name, options, anyway in lessons:
            exact = session.run(f"learn h {options} exactly{anyway}; value h")[-1].value
            time, _ = seconds(lambda _, text=f"learn h {options}{anyway}": session.run(text), 1)
            sampled = session.run("value h")[-1].value
            gap = f"{sampled / exact - 1:+.2%}"
            rows.append([len(rows) + 1, name, f"{exact:.1f}", f"{sampled:.1f}", gap, duration(time)])
    return table(["Cell", "State", "From endless logs", "From samples", "Gap", "Time"], rows)


def scoring():
    """A policy that `learn` fitted by regression scores a pandas frame. LightGBM, with its defaults,
    makes one prediction for each row of the same frame.
    """
    session = statewise.Session()
    session.run(f"{SURVIVAL}simulate 5000 episodes seed 1; learn h")
    policy, rng, rows = session.policy("h"), np.random.default_rng(0), []
    for size in (1000, 1_000_000):
        frame = pd.DataFrame({"L1": rng.integers(2, size=size), "L2": rng.normal(size=size), "L3": 7, "A[t-1]": 1})
        numbers = frame.set_axis(list("abcd"), axis=1)
        peer = LGBMRegressor(verbose=-1).fit(numbers[:1000], rng.normal(size=1000))
        (ours, _), (theirs, _) = in_turns(
            lambda _, frame=frame: policy(frame, t=2), lambda _, f=numbers, peer=peer: peer.predict(f), repeats=3
        )
        rows.append([f"{size:,}", duration(ours), duration(theirs), f"{theirs / ours:.1f}"])
    return table(["Rows", "Statewise", "LightGBM", "Ratio"], rows)


SECTIONS = {
    "scoring a dataframe": scoring,
    "risk curves with their intervals": beside_pygformula,
    "solving a decision problem": beside_mdp_solvers,
    "Table 1 from sampled episodes": table_1_from_samples,
}

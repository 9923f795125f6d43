"""`identify`: its speed beside pyAgrum, its formulas against exact models, and its verdicts beside causaleffect."""

import sys
from collections import Counter
from pathlib import Path

import causaleffect
import pyagrum
import statewise
from checks import loaded
from sympy.core.cache import clear_cache
from timing import duration, seconds, table
from workloads import template

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import truths

WIDTH = 6
SEEDS = range(3)


def in_pyagrum(model, horizon):
    """The unrolled graph, with a latent variable for each bidirected edge."""
    exists = {(name, t) for name in (*model.covariates, "A") for t in range(1, horizon + 1 + (name != "A"))}

    def copies(edges):
        pairs = (((a, t), (b, t + lag)) for a, b, lag in edges for t in range(1, horizon + 2))
        return [[f"{name}_{t}" for name, t in pair] for pair in pairs if exists.issuperset(pair)]

    network = pyagrum.BayesNet()
    for name, t in sorted(exists):
        network.add(f"{name}_{t}", 2)
    for cause, effect in copies(model.directed):
        network.addArc(cause, effect)
    return pyagrum.CausalModel(network, [(f"U{n}", pair) for n, pair in enumerate(copies(model.bidirected))], True)


def beside_pyagrum():
    """The effect of all actions on the last reward, in random templates of 6 variables a step, at T = 50.
    Each tool has the model loaded, and is timed from the question to the LaTeX; pyAgrum is not asked for numbers.
    With a hidden cause of neighbouring steps there is no finite valid state."""
    rows, horizon = [], 50
    for has_state in (True, False):
        for seed in SEEDS:
            model = template(WIDTH, seed)
            model.bidirected += [] if has_state else [("X0", "X0", 1)]

            def peer(causal):
                doing = {f"A_{t}" for t in range(1, horizon + 1)}
                return pyagrum.CausalImpact(causal, on={f"X0_{horizon + 1}"}, doing=doing).toLatex()

            theirs, latex = seconds(peer, 3, lambda model=model: in_pyagrum(model, horizon))
            ours, result = timed(model.script(horizon), "identify P(X0[T+1] | do(A[1..T]))")
            lengths = f"{len(latex):,}", f"{len(result.latex):,}"
            rows.append(
                ["yes" if has_state else "no", duration(theirs), duration(ours), f"{theirs / ours:.0f}", *lengths]
            )
    return table(["Finite valid state", "pyAgrum", "Ours", "Ratio", "pyAgrum's LaTeX", "Our LaTeX"], rows)


def timed(script, query):
    """sympy's cache is emptied first, so that no run gains from the one before."""

    def prepare():
        clear_cache()
        return loaded(script)

    return seconds(lambda session: session.run(query)[-1], 5, prepare)


def by_horizon():
    """The same templates, with a valid state. Each cell has the longest time and the longest LaTeX of three."""
    rows = []
    for query in ("identify S", "identify S as bellman", "identify P(X0[T+1] | do(A[1..T]))"):
        cells = []
        for horizon in (50, 10**9, "any"):
            runs = [timed(template(WIDTH, seed).script(horizon), query) for seed in SEEDS]
            cells.append(
                f"{duration(max(time for time, _ in runs))}, {max(len(r.latex) for _, r in runs):,} characters"
            )
        rows.append([f"`{query}`".replace("|", r"\|"), *cells])
    return table(["Query", "T = 50", "T = 10^9", "Every T"], rows)


def against_the_truth():
    """Seeded, heavily confounded questions. Each formula is read from its JSON tree and compared with the truth of a
    random binary model, which is worked out from one joint table by code that shares nothing with the package."""
    rows = []
    for title, case, count in (
        ("Effects in static graphs", truths.static_case, 2000),
        ("Values of states and policies, in every form", truths.value_case, 600),
        ("Effects in templates", truths.timed_effect_case, 600),
    ):
        outcomes = list(map(case, range(count)))
        gaps = [gap for outcome in outcomes for gap in outcome.gaps]
        assert all(gap < 1e-9 for gap in gaps)
        rungs = Counter(result.by if result.identified else "hedge" for result, _ in outcomes)
        answers = ", ".join(f"{rung} {times}" for rung, times in rungs.most_common())
        rows.append([title, f"{count:,}", answers, f"{len(gaps):,}", f"{max(gaps):.0e}"])
    return table(["Questions", "Graphs", "Answers", "Comparisons", "Largest gap"], rows)


def beside_causaleffect():
    """The verdicts on the same 2,000 static questions, with every vertex observed."""
    verdicts = Counter()
    for seed in range(2000):
        edges, outcomes, treated, given, _ = truths.static_question(seed)
        lines = list(map(" ".join, edges))
        [ours] = statewise.run("\n".join([*lines, f"identify {truths.effect_text(outcomes, treated, given)}"]))
        theirs = causaleffect.ID(set(outcomes), set(treated), causaleffect.createGraph(lines), set(given))
        verdicts[ours.identified, theirs.identifiable] += 1
    counts = verdicts[True, True], verdicts[False, False], verdicts[True, False] + verdicts[False, True]
    return table(["Both identify", "Both find a hedge", "They differ"], [[f"{count:,}" for count in counts]])


SECTIONS = {
    "identifying an effect": beside_pyagrum,
    "identification at long horizons": by_horizon,
    "formulas against exact models": against_the_truth,
    "verdicts beside causaleffect": beside_causaleffect,
}

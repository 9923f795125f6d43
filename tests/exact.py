"""A random binary model on an unrolled graph, as one joint table, and a plain evaluator of formulas on it."""

import numpy as np
import sympy
from oracle import label


class Table:
    """A function of all the vertices, with one axis each. Axes that it ignores have length 1."""

    def __init__(self, vertices):
        self.axis = {label(vertex): n for n, vertex in enumerate(sorted(vertices, key=str))}

    def values(self, name):
        return np.arange(2.0).reshape([2 if n == self.axis[name] else 1 for n in range(len(self.axis))])

    def random_law(self, rng, name, parents):
        used = {self.axis[parent] for parent in parents}
        chance = rng.uniform(0.1, 0.9, [2 if n in used else 1 for n in range(len(self.axis))])
        return chance * self.values(name) + (1 - chance) * (1 - self.values(name))

    def keep(self, array, names):
        kept = {self.axis[name] for name in names}
        return array.sum(axis=tuple(n for n in range(len(self.axis)) if n not in kept), keepdims=True)


class ExactModel:
    """`logged` is the law of the logs, and `acted` the law under a random policy that reads the state."""

    def __init__(self, model, seed):
        rng = np.random.default_rng(seed)
        parents = {label(vertex): [] for vertex in sorted(model.vertices, key=str)}
        hidden = []
        for a, arrow, b in sorted(model.graph.edges, key=str):
            if arrow == "->":
                parents[label(b)].append(label(a))
            else:
                hidden.append((f"hidden {len(hidden)}", None))
                parents[hidden[-1][0]] = []
                parents[label(a)].append(hidden[-1][0])
                parents[label(b)].append(hidden[-1][0])
        self.table = table = Table([*model.vertices, *hidden])
        laws = {name: table.random_law(rng, name, causes) for name, causes in parents.items()}
        self.policy = {
            label(action): table.random_law(rng, label(action), map(label, model.state(t)))
            for t in range(1, model.horizon + 1)
            for action in sorted(model.actions(t))
        }
        self.logged, self.acted = (
            np.prod(np.broadcast_arrays(*each.values()), axis=0) for each in (laws, laws | self.policy)
        )

    def evaluate(self, formula):
        """A formula with no symbolic step, as an array over the vertices that it leaves free."""
        table, kind = self.table, type(formula).__name__
        if formula.is_number:
            return float(formula)
        if isinstance(formula, sympy.Indexed | sympy.Symbol):
            return table.values(str(formula))
        if kind == "Probability":
            outcomes, given = ([str(member) for member in side] for side in formula.args)
            return table.keep(self.logged, outcomes + given) / table.keep(self.logged, given)
        if kind == "Policy":
            return np.prod(np.broadcast_arrays(*(self.policy[str(action)] for action in formula.args[0])), axis=0)
        if kind == "Marginal":
            names = [str(member) for member in formula.args[1]]
            body = self.evaluate(formula.args[0]) + sum(0 * table.values(name) for name in names)
            return body.sum(axis=tuple(table.axis[name] for name in names), keepdims=True)
        parts = np.broadcast_arrays(*map(self.evaluate, formula.args))
        return {"Add": np.sum, "Mul": np.prod, "Pow": lambda p, axis: p[0] ** p[1]}[kind](parts, axis=0)

"""A random binary model on an unrolled graph, as one joint table, and a plain evaluator of formulas on it.

It shares no code with the package: formulas are read from their JSON trees.
"""

from functools import reduce

import numpy as np
from oracle import label


class ExactModel:
    """Each bidirected edge is a hidden variable. An array has an axis for each variable, of length 1 if unread."""

    def __init__(self, vertices, edges, seed):
        self.rng = np.random.default_rng(seed)
        parents = {name: [] for name in sorted(vertices)}
        for a, arrow, b in sorted(edges):
            if arrow == "->":
                parents[b].append(a)
            else:
                parents[f"{a} and {b}"] = []
                parents[a].append(f"{a} and {b}")
                parents[b].append(f"{a} and {b}")
        self.names = list(parents)
        self.laws = {name: self.random_law(name, causes) for name, causes in parents.items()}
        self.logged = self.joint({})
        self.policy = {}
        self._margins = {}

    @classmethod
    def unrolled(cls, model, seed):
        edges = [(label(a), arrow, label(b)) for a, arrow, b in model.graph.edges]
        return cls(map(label, model.vertices), edges, seed)

    def values(self, name):
        return np.arange(2.0).reshape([2 if name == other else 1 for other in self.names])

    def random_law(self, name, parents):
        parents = set(parents)
        chance = self.rng.uniform(0.05, 0.95, [2 if other in parents else 1 for other in self.names])
        return chance * self.values(name) + (1 - chance) * (1 - self.values(name))

    def joint(self, replaced):
        return reduce(np.multiply, (self.laws | replaced).values())

    def keep(self, array, names):
        return array.sum(axis=tuple(n for n, name in enumerate(self.names) if name not in names), keepdims=True)

    def effect(self, outcomes, treated, given):
        acted = self.joint({name: 0.5 + 0 * self.values(name) for name in treated})
        return self.keep(acted, {*outcomes, *treated, *given}) / self.keep(acted, {*treated, *given})

    def evaluate(self, tree, **steps):
        """A formula, as an array over the variables that it leaves free. An inner sum hides an outer one's variable."""
        if not isinstance(tree, dict):
            return steps.get(tree, tree)

        def value(key, **more):
            return self.evaluate(tree[key], **steps | more)

        def names(key):
            return [name for member in tree[key] for name in self.labels(member, steps)]

        match tree["type"]:
            case "variable":
                return self.values(*self.labels(tree, steps))
            case "probability":
                return self._margin(names("outcomes") + names("given")) / self._margin(names("given"))
            case "policy":
                return reduce(np.multiply, (self.policy[action] for action in names("outcomes")))
            case "marginal":
                body = value("body") + sum(0 * self.values(name) for name in names("over"))
                return self.keep(body, set(self.names).difference(names("over")))
            case "expectation":
                return (value("body") * self.logged).sum()
            case "sum" | "product":
                parts = [value("body", **{tree["index"]: n}) for n in range(value("first"), value("last") + 1)]
                return sum(parts) if tree["type"] == "sum" else reduce(np.multiply, parts, 1)
            case "cases":
                return next(
                    self.evaluate(c["body"], **steps) for c in tree["cases"] if self.evaluate(c["when"], **steps)
                )
            case "recursion":
                future = None
                for rule in reversed(tree["rules"]):
                    for t in range(self.evaluate(rule["last"], **steps), self.evaluate(rule["first"], **steps) - 1, -1):
                        future = self.evaluate(rule["body"], **steps | {"t": t, "future": future})
                return value("start", future=future)
            case "where":
                futures = {}
                for key, direction in (("backward", -1), ("forward", 1)):
                    spans = ((r, *(self.evaluate(r[end], **steps) for end in ("first", "last"))) for r in tree[key])
                    rules = [(t, rule) for rule, first, last in spans for t in range(first, last + 1)]
                    for t, rule in sorted(rules, key=lambda pair: direction * pair[0]):
                        name = rule["future"]["name"], self.evaluate(rule["future"]["step"], **steps | {"t": t})
                        futures[name] = self.evaluate(rule["body"], **steps | {"t": t, "futures": futures})
                return value("body", futures=futures)
            case "future":
                return steps["futures"][tree["name"], value("step")] if "futures" in steps else steps["future"]
        operator = {"+": np.add, "*": np.multiply, "^": np.float_power, "==": np.equal}[tree["operator"]]
        return reduce(operator, (self.evaluate(operand, **steps) for operand in tree["operands"]))

    def labels(self, member, steps):
        if member["type"] == "variable" and "step" not in member:
            return [member["name"]]
        first, last = (self.evaluate(member.get(end, member.get("step")), **steps) for end in ("first", "last"))
        return [f"{member['name']}[{step}]" for step in range(max(1, first), last + 1)]

    def _margin(self, names):
        key = frozenset(names)
        if key not in self._margins:
            self._margins[key] = self.keep(self.logged, key)
        return self._margins[key]


def shadows(tree, taken=frozenset()):
    """The variables of a static formula that some sum binds though their name is in use."""
    if isinstance(tree, list):
        return [name for part in tree for name in shadows(part, taken)]
    if not isinstance(tree, dict):
        return []
    bound = {(member["name"], member["primes"]) for member in tree.get("over", ())}
    return [*bound & taken, *shadows(list(tree.values()), taken | bound)]

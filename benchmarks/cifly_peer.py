"""The same jobs through ciflypy, the fastest peer. Graphs, rule tables and vertex lists are built before timing."""

import ciflypy

_HEADER = "EDGES --> <--, <->\nSETS X, Z, W\nSTART <-- AT X\nOUTPUT ...\n\n"
_COLLIDER = "-->, <-> | <--, <-> | current in Z and next not in W\n"
_OTHERWISE = "... | ... | current not in Z and next not in W"

# W is a wall that no walk enters.
OPEN_WALKS = ciflypy.Ruletable(_HEADER + _COLLIDER + _OTHERWISE, table_as_string=True)
BACK_DOORS = ciflypy.Ruletable(
    _HEADER + _COLLIDER + "... | --> | current not in X and current not in Z and next not in W\n" + _OTHERWISE,
    table_as_string=True,
)


def graph(directed, bidirected):
    return ciflypy.Graph({"-->": directed, "<->": bidirected}, OPEN_WALKS)


def separated(graph, x, y, given):
    return y not in ciflypy.reach(graph, {"X": [x], "Z": given, "W": []}, OPEN_WALKS)


def state_checker(template, horizon):
    """Assumptions 2 and 3 at each step. Walling off the future keeps the first linear in the horizon."""
    names = [*template.covariates, "A"]
    column = {name: n for n, name in enumerate(names)}

    def vertices(members):
        inside = ((name, step) for name, step in members if 1 <= step <= horizon + (name != "A"))
        return [(step - 1) * len(names) + column[name] for name, step in inside]

    def unrolled(edges):
        pairs = (vertices([(a, step), (b, step + lag)]) for step in range(1, horizon + 2) for a, b, lag in edges)
        return [tuple(pair) for pair in pairs if len(pair) == 2]

    whole = graph(unrolled(template.directed), unrolled(template.bidirected))
    memory, confounding = [], []
    for t in range(1, horizon + 1):
        state, action = vertices((name, t - lag) for name, lag in template.state), vertices([("A", t)])
        news = vertices((name, t + 1) for name, lag in template.state if lag == 0 and (t < horizon or name == "X0"))
        future = vertices([("A", t + 1), *((name, t + ahead) for name in names for ahead in (2, 3))])
        memory.append(({"X": news, "Z": state, "W": future}, set(state), state + action))
        confounding.append(({"X": action, "Z": state, "W": action}, news))

    def check():
        history, later = set(), set()
        for sets, state, seen in memory:
            if not state.issuperset(history.intersection(ciflypy.reach(whole, sets, OPEN_WALKS))):
                return False
            history.update(seen)
        for sets, news in reversed(confounding):
            later.update(news)
            if not later.isdisjoint(ciflypy.reach(whole, sets, BACK_DOORS)):
                return False
        return True

    return check


ANCESTORS = ciflypy.Ruletable(
    "EDGES --> <--, <->\nSETS X\nSTART <-- AT X\nOUTPUT ...\n\n... | <-- | true", table_as_string=True
)
_WITHIN = """EDGES --> <--, <->
SETS X, A{}
START <-- AT X
OUTPUT ...

-->, <-> | <--, <-> | next in A
... | ... | next in A and {}"""
COLLIDER_PATHS = ciflypy.Ruletable(_WITHIN.format("", "current in X"), table_as_string=True)
CLOSURE = ciflypy.Ruletable(_WITHIN.format(", Z", "current not in Z"), table_as_string=True)


def minimal_separator(graph, x, y):
    """Among the ancestors, the neighbours of x in the moral graph that y can reach."""
    ancestors = ciflypy.reach(graph, {"X": [x, y]}, ANCESTORS)
    near = set(ciflypy.reach(graph, {"X": [x], "A": ancestors}, COLLIDER_PATHS)) - {x}
    return near.intersection(ciflypy.reach(graph, {"X": [y], "A": ancestors, "Z": list(near)}, CLOSURE))

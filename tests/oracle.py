"""The language's meaning by brute force. It shares no code with the package.

A term is `(name, first, last)`, a step is `(anchor, offset)`, and a vertex is `(name, step or None)`.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

FLIP = {"->": "<-", "<-": "->", "<->": "<->"}


def term(name, first=None, last=None):
    return name, first, last or first


def spell_step(step):
    anchor, offset = step
    return f"{anchor}{offset:+}".removesuffix("+0") if anchor else str(offset)


def spell(term):
    name, first, last = term
    if first is None:
        return name
    return f"{name}[{spell_step(first)}]" if first == last else f"{name}[{spell_step(first)}..{spell_step(last)}]"


def label(vertex):
    name, step, *half = vertex
    whole = name if step is None else f"{name}[{step}]"
    return f"natural({whole})" if half == ["natural"] else whole + "(g)" * bool(half)


@dataclass
class Spec:
    edges: list
    actions: list
    latents: list = field(default_factory=list)
    reward: list | None = None
    """Terms, which are multiplied."""
    state: list = field(default_factory=list)
    overrides: dict = field(default_factory=dict)
    removed: list = field(default_factory=list)
    past: int = 0
    """Under `start running`, how many steps before step 1 to write out."""

    def script(self, horizon=None):
        lines = [f"{spell(a)} {arrow} {spell(b)}" for a, arrow, b in self.edges]
        lines += [f"remove {spell(a)} {arrow} {spell(b)}" for a, arrow, b in self.removed]
        lines += [
            f"{word} {', '.join(names)}"
            for word, names in (("action", self.actions), ("latent", self.latents))
            if names
        ]
        lines += [f"reward {' * '.join(map(spell, self.reward))}"] if self.reward else []
        lines += [f"horizon {horizon}"] if horizon else []
        lines += ["start running"] if self.past else []
        for step, members in ((("t", 0), self.state), *self.overrides.items()):
            lines.append(f"state S[{spell_step(step)}] = <{', '.join(map(spell, members))}>")
        return "\n".join(lines) + "\n"


class Graph:
    def __init__(self, edges):
        self.edges = set(edges)
        self.around = defaultdict(set)
        for a, arrow, b in self.edges:
            self.around[a].add((arrow, b))
            self.around[b].add((FLIP[arrow], a))

    def closure(self, vertices, arrow):
        found, todo = set(vertices), list(vertices)
        while todo:
            new = {other for step, other in self.around[todo.pop()] if step == arrow} - found
            found |= new
            todo += new
        return found

    def without(self, vertices):
        return Graph(edge for edge in self.edges if edge[0] not in vertices and edge[2] not in vertices)

    def open_paths(self, sources, targets, given):
        """Every path, as alternating vertices and arrows, that is open by the textbook definition."""
        opens_colliders = self.closure(given, "<-")

        def extend(path):
            if len(path) > 1 and path[-1] in targets:
                yield path
                return
            for arrow, other in self.around[path[-1]]:
                if other in sources or other in path[::2]:
                    continue
                if len(path) > 1:
                    is_collider = path[-2] != "<-" and arrow != "->"
                    if path[-1] not in opens_colliders if is_collider else path[-1] in given:
                        continue
                yield from extend([*path, arrow, other])

        return (path for source in sources for path in extend([source]))

    def connected(self, sources, targets, given):
        """The same answer as `any(open_paths)`, by moralising the ancestral graph. It is fast on long unrollings."""
        kept = self.closure({*sources, *targets, *given}, "<-")
        moral = set()
        families = defaultdict(set)
        for a, arrow, b in self.edges:
            if a in kept and b in kept:
                for parent, child in [(a, b)] if arrow == "->" else [((a, b), a), ((a, b), b)]:
                    families[child].add(parent)
        for child, parents in families.items():
            moral |= {(("family", child), "<->", member) for member in {child, *parents} if member not in given}
        return not Graph(moral).closure(sources, "<->").isdisjoint(targets)


class Unrolled:
    def __init__(self, spec, horizon):
        self.spec, self.horizon = spec, horizon
        steps = range(-15 - spec.past, horizon + 16)
        ends = [end for edge in spec.edges for end in edge[::2] if end[1]]
        self.periodic = {name for name, first, last in ends if "t" in (first[0], last[0])}

        def at(end, t):
            is_history = end[1] == ("", 1) and end[2][0] == "t"
            return self.at((end[0], ("", -spec.past), end[2]) if is_history else end, t)

        def copies(edges):
            pairs = ((a, arrow, b) for x, arrow, y in edges for t in steps for a in at(x, t) for b in at(y, t))
            return {
                (a, arrow, b) if arrow == "->" else (min(a, b, key=str), arrow, max(a, b, key=str))
                for a, arrow, b in pairs
                if a != b
            }

        written = {vertex for edge in spec.edges for end in edge[::2] for t in steps for vertex in self.at(end, t)}
        # What follows the action within a step is absent at step T+1, as the action is.
        ordinary = [
            (x, arrow, y)
            for x, arrow, y in spec.edges
            if y[1] and (y[1][0] == "t" or (x[1] and x[1][0] == y[1][0] == ""))
        ]
        absent = Graph(copies(ordinary) - copies(spec.removed)).closure([(a, horizon + 1) for a in spec.actions], "->")
        self.vertices = written - absent
        self.graph = Graph(copies(spec.edges) - copies(spec.removed)).without(absent)
        self.known = {vertex: self.first_known(vertex) for vertex in self.vertices}
        self.observed = {vertex for vertex in self.vertices if vertex[0] not in spec.latents}

    def at(self, term, t):
        name, first, last = term
        if first is None:
            return [(name, None)]
        low, high = ({"": 0, "t": t, "T": self.horizon}[anchor] + offset for anchor, offset in (first, last))
        return [
            (name, step)
            for step in range(max(1 - self.spec.past * (name in self.periodic), low), min(self.horizon + 1, high) + 1)
        ]

    def select(self, terms, t):
        return {vertex for term in terms for vertex in self.at(term, t)} & self.vertices

    def first_known(self, vertex):
        causes = [(name, 1 if step is None else step) for name, step in self.graph.closure([vertex], "<-")]
        return max(1, *(step + (name in self.spec.actions) for name, step in causes))

    def actions(self, t):
        return {(name, t) for name in self.spec.actions if t > 0} & self.vertices

    def state(self, t):
        overrides = {
            {"": 0, "T": self.horizon}[anchor] + offset: terms
            for (anchor, offset), terms in self.spec.overrides.items()
        }
        members = self.select(overrides.get(t, self.spec.state), t) if 1 <= t <= self.horizon else set()
        return {vertex for vertex in members if self.known[vertex] <= t}

    def fresh(self, t):
        return {v for v in self.observed if self.known[v] == t} - self.actions(t - 1)

    def reward(self, k):
        """The vertices that the reward after decision k reads."""
        terms = self.spec.reward
        if terms is None:
            return self.fresh(k + 1) if k else set()
        if terms[0][1] and terms[0][1][0] == "t":
            # The generator puts the latest variable first.
            t = next(
                (t for t in range(k - 3, k + 4) for v in self.select(terms[:1], t) if self.known[v] == k + 1), None
            )
            return self.select(terms, t) if k and t is not None else set()
        read = self.select(terms, 0)
        return read if k and len(read) == len(terms) and max(map(self.known.get, read)) == k + 1 else set()

    def news(self, t):
        return (self.reward(t - 1) | self.state(t)) & self.fresh(t)

    def history(self, t):
        return {v for k in range(1, t) for v in self.state(k) | self.actions(k)} - self.state(t)

    def swig(self, start):
        """The d-SWIG, and the map from a vertex to the one that the rest of the process sees."""
        split = {v: (*v, "set") for t in range(start, self.horizon + 1) for v in self.actions(t)}
        edges = [(split.get(a, a) if arrow == "->" else a, arrow, b) for a, arrow, b in self.graph.edges]
        edges += [(split.get(s, s), "->", half) for action, half in split.items() for s in self.state(action[1])]
        return Graph(edges), lambda vertices: {split.get(v, v) for v in vertices}

    def natural(self, steps):
        return {(*action, "natural") for t in steps for action in self.actions(t)}

    def split(self, reads=None):
        """The d-SWIG of a policy, given as what each action that it sets reads. By default, the split graph."""
        if reads is None:
            reads = {action: () for t in range(1, self.horizon + 1) for action in self.actions(t)}
        half = {action: (*action, "natural") for action in reads}
        edges = [(a if arrow == "->" else half.get(a, a), arrow, half.get(b, b)) for a, arrow, b in self.graph.edges]
        return Graph([*edges, *((v, "->", action) for action in reads for v in reads[action])])

    def questions(self, criterion, t):
        """(graph, sources, targets, given) for each separation that the criterion needs at step t."""
        if criterion not in ("transient", "natural"):
            return [self.question(criterion, t)]
        graph, state, news, now = self.split(), self.state(t), self.news(t + 1), self.natural([t])
        earlier, given = self.history(t) | self.natural(range(1, t)), state | self.actions(t)
        questions = [(graph, earlier, news, given), (graph, now, news, given), (graph, earlier, now, state)]
        return questions if criterion == "natural" else questions[:1]

    def question(self, criterion, t):
        graph, state, actions, horizon = self.graph, self.state(t), self.actions(t), self.horizon
        later = set().union(*map(self.news, range(t + 1, horizon + 2)))

        def back_doors(graph):
            return Graph(e for e in graph.edges if not (e[1] == "->" and e[0] in actions))

        match criterion:
            case "memoryless":
                return graph, self.history(t), self.news(t + 1), state
            case "sharp memoryless":
                return graph.without(actions), self.history(t), self.news(t + 1), state
            case "sufficient":
                return (
                    graph.without(actions),
                    {v for v in self.observed if self.known[v] <= t} - state,
                    self.news(t + 1),
                    state,
                )
            case "backdoor":
                return back_doors(graph), actions, later, state
            case "immediate":
                return back_doors(graph), actions, self.news(t + 1), state
            case "unconfounded":
                return back_doors(self.swig(t + 1)[0]), actions, later, state
            case "ignorable":
                swig, seen = self.swig(1)
                given = seen(state).union(*map(self.actions, range(1, t)))
                return swig, actions, seen(set().union(*map(self.reward, range(t, horizon + 1)))) - given, given

    def holds(self, criterion, by_paths=False):
        return all(self.holds_at(criterion, t, by_paths) for t in range(1, self.horizon + 1))

    def holds_at(self, criterion, t, by_paths):
        state, actions = self.state(t), self.actions(t)
        if criterion == "nested":
            return state <= self.state(t - 1) | self.actions(t - 1) | self.fresh(t) and self.reward(
                t
            ) <= state | actions | self.fresh(t + 1)
        if criterion == "randomized":
            allowed = {"->": self.vertices, "<-": state | actions, "<->": actions}
            return all(other in allowed[arrow] for action in actions for arrow, other in self.graph.around[action])
        if criterion == "sufficient" and any(self.known[v] <= t for v in self.reward(t) - state):
            return False
        return not any(
            any(graph.open_paths(*sets)) if by_paths else graph.connected(*sets)
            for graph, *sets in self.questions(criterion, t)
        )


def is_open_path(witness, graph, sources, targets, given):
    """Whether a result's witness is a path of the graph, from a source to a target, and open."""
    vertices = {label(vertex): vertex for vertex in graph.around}
    path = [vertices.get(word) for word in witness[::2]]
    edges = [(a, arrow, b) for (a, b), arrow in zip(pairwise(path), witness[1::2], strict=True)]
    if len(set(path)) < len(path) or not all((arrow, b) in graph.around[a] for a, arrow, b in edges):
        return False
    opens_colliders = graph.closure(given, "<-")
    for (_, before, vertex), (_, after, _) in pairwise(edges):
        if vertex not in opens_colliders if before != "<-" and after != "->" else vertex in given:
            return False
    return path[0] in sources and path[-1] in targets

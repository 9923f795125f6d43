"""Well-formed statements drawn from the grammar itself, about models that use many features at once."""

import random
from collections import defaultdict

from statewise.dsl.text.parser import lalr
from statewise.dsl.text.syntax_errors import keywords

ROWS = """
    Sex ~ bernoulli(0.5); U[t] ~ bernoulli(0.4); latent U; param b = 0.2
    L[t] ~ bernoulli(0.2 + b * L[t-1] + 0.2 * A[t-1] + 0.1 * Sex)
    A[t] ~ bernoulli(0.3 + 0.4 * L[t])
    Y[t] ~ bernoulli(0.1 + 0.3 * L[t] * A[t] + 0.2 * U[t])
    action A; reward Y[t]; horizon 3
    state S[t] = <Sex, L[t], A[t-1]>; policy g: A[t] ~ L[t]
"""
JOINT = """
    Sex ~ choice('f', 'm'); U[t] ~ normal(0, 1); latent U; param b = 2
    L[t] ~ choice(0..2); "<b>&_$\\{[red]"[t] ~ choice('lo', 'hi'); A[t] ~ bernoulli(0.3 + 0.2 * L[t])
    Y[t] ~ A[t-1] * L[t-1] + b * ("<b>&_$\\{[red]"[t-1] == 'hi') + U[t-1]
    action A, "<b>&_$\\{[red]"; reward Y[t]; horizon 3; stationary; discount 0.9
    state S[t] = <L[t]>; policy g: A[t] ~ 1, "<b>&_$\\{[red]"[t] ~ 'hi'
"""
REGIME = """
    Sex ~ bernoulli(0.5); U[1] ~ bernoulli(0.5); latent U; param b = 0.1
    L[1] ~ bernoulli(0.3 + 0.2 * U[1]); A[1] ~ bernoulli(0.4 + 0.2 * L[1])
    L[2] ~ bernoulli(0.3 + 0.2 * A[1] + b * Sex); A[2] ~ bernoulli(0.2 + 0.5 * L[2])
    Y[3] ~ bernoulli(0.1 + 0.2 * A[2] + 0.2 * L[2] + 0.2 * U[1])
    action A; reward Y[3]
    state S[t] = <L[1..t], A[1..t-1]>; policy g: A[1] ~ 1, A[2] ~ L[2]
"""
GRAPH = """
    Sex -> L[t] -> A[t] -> Y[t+1] <- U[t]; L[t-1] -> L[t]; L[t] <-> Y[t]; A[t-2..t-1] -> A[t]; latent U
    state S[t] = <L[t]>
"""
STATIC = "Sex -> A -> L -> Y <- U -> A; latent U; reward Y; state S[t] = <Sex>"
LOGGED = '\nsimulate 300 episodes seed 1 to "logs.csv"\n'
MODELS = [ROWS, JOINT, REGIME, GRAPH, STATIC, ROWS + LOGGED, JOINT + LOGGED, REGIME + LOGGED + 'load "logs.csv"', ""]

_FILES = ["logs.csv", "logs.parquet", "logs.*", "a.cg", "a.dagitty", "a.svg", "a.dot", "a.tex", "a.yaml", "a.png", "."]
_NUMBERS = ["0", "1", "1", "2", "2", "3", "3", "0.5", "0.5", "20", "1e308", "1e-320", "99999999999999999999"]
_WORDS = {
    "NAME": ["A", "L", "Y", "U", "Sex", "S", "g", "null", "b", "t", "new", "find"],
    "QUOTED": ['"<b>&_$\\{[red]"', '"L"', '""', '"a""b"'],
    "CATEGORY": ["'hi'", "'f'", "''"],
    "NUMBER": _NUMBERS,
    "INTEGER": ["0", "1", "1", "1", "2", "3", "7"],
    "ANCHOR": ["t", "t", "t", "T"],
    "ARROW": ["->", "->", "<-", "<->"],
    "COMPARISON": ["==", "<=", ">", "!="],
    "SIGN": ["-", "-", "+"],
    "TIMES": ["*", "/"],
    "POWER": ["^"],
    "WALK": ["~*~", "~>", "<~>", "<~*~", "<~*~>"],
    "_INDEPENDENT": ["_||_"],
}
_FUNCTIONS = (
    "if min max clip abs exp log sqrt floor round logistic bernoulli binomial poisson normal uniform choice mix"
)


class Statements:
    """Mostly with names that fit, so that many get past the parser and into the engine."""

    def __init__(self, seed, model):
        self.rng, self.parser, self.rules = random.Random(seed), lalr(), defaultdict(list)
        for rule in self.parser.rules:
            self.rules[rule.origin.name].append(rule.expansion)
        steps = [""] if model == STATIC else ["[1]", "[2]"] if REGIME in model else ["[t]", "[t]", "[t-1]", "[2]"]
        self.terms = ["Sex", "Y[3]" if steps[0] else "Y", *(name + step for name in "ALY" for step in steps)]

    def draw(self):
        return self._expand("_statement", 0, [])

    def _expand(self, name, depth, before):
        rng = self.rng
        if rng.random() < 0.85 and (likely := self._likely(name, before[-1] if before else "")):
            before.append(rng.choice(likely))
        elif name in self.rules:
            options = sorted(self.rules[name], key=len)[: 1 if depth > 20 else None]
            # The shorter a rule, the likelier, so that expressions end.
            expansion = rng.choices(options, [(len(each) + 1) ** -(3.0 * (depth > 2)) for each in options])[0]
            for n, symbol in enumerate(expansion):
                if symbol.name == "NAME" and [each.name for each in expansion[n + 1 : n + 2]] == ["_OPEN_PAREN"]:
                    before.append({"effect": "P", "intervention": "do"}.get(name) or rng.choice(_FUNCTIONS.split()))
                else:
                    self._expand(symbol.name, depth + 1, before)
        else:
            pattern = self.parser.get_terminal(name).pattern.value
            before.append(rng.choice(_WORDS.get(name) or keywords(self.parser, [name]) or [pattern]))
        return " ".join(before)

    def _likely(self, name, previous):
        if name == "QUOTED" and previous in ("to", "load", "save", "draw", "export", "import", "include"):
            return [f'"{file}"' for file in _FILES]
        if name in ("term", "terms") and previous in ("value", "estimate", "under", "policy", "compare", "learn"):
            return ["g", "null", "h"] if name == "term" else ["null, g"]
        return {"term": self.terms, "state_use": ["S"], "signed": _NUMBERS[1:7]}.get(name)

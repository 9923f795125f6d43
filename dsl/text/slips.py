"""What people write by analogy with other languages, and what it is called here."""

import re
from collections.abc import Iterator
from typing import Final

_SYNONYMS: Final = {
    "action": "actions treatment treatments exposure decision intervention",
    "reward": "rewards outcome utility objective maximize maximise",
    "latent": "latents unobserved unmeasured hidden confounder",
    "variable": "variables var node nodes",
    "remove": "delete del drop rm",
    "discount": "gamma γ",  # noqa: RUF001
    "horizon": "T steps",
    "draw": "plot render",
    "show": "print display list describe",
    "load": "read data",
    "estimate": "evaluate eval",
    "learn": "train fit optimize optimise",
    "simulate": "sample generate",
    "include": "run source",
    "reset": "clear",
    "check": "is dsep",
    "find": "search",
    "param": "let parameter",
    "weights": "ipw iptw importance",
    "sum": "gformula g-formula",
    "backdoor": "back-door back_door",
    "memoryless": "markov markovian",
    "vs": "versus against minus",
    "using": "given with on",
    "any": "inf infinite infinity",
    "adjustment": "backdoor",
    "instrument": "iv",
    "each": "every",
    "without": "forbid forbidden forbidding exclude excluding except",
    "episodes": "samples trajectories runs rows",
}
_WORDS: Final = {slip: word for word, slips in _SYNONYMS.items() for slip in slips.split()}
_NAME: Final = r'(?:\w+|"[^"]*")'
_TERM: Final = rf"{_NAME}(?:\[[^\]]*\])?"
_LOAD: Final = r'load\s+"[^"]*"'
_ROLE: Final = "(?:id|time|order|duration|begin|end|weight|sampling|cluster|text|skip|carry)"

# A pattern for the whole statement, what it becomes, and what was wrong.
_SHAPES: Final = (
    (r"(?://|%|--)\s*(.*)", r"# \1", "a comment starts with `#`"),
    (r"state\s*=?\s*([<{].*)", r"state S[t] = \1", "a state needs a name"),
    (r"(Pr?|p)\s*\(.*", r"identify \g<0>", "a probability is not a statement by itself"),
    (r"(?:identify\s+)?[EP]\s*[(\[](.*\bdo\b.*)[)\]]", r"identify P(\1)", "an effect is written as a probability"),
    (r"(.*\bdo\s*\([^=()]*?)\s*=[^()]*(\).*)", r"\1\2", "`do` takes variables without values"),
    (rf"{_TERM}\s*=\s*[<{{].*", r"state \g<0>", "a state's definition starts with `state`"),
    (rf"(?:state\s+)?({_TERM})\s*=\s*[(\[](.*)[)\]]", r"state \1 = <\2>", "members stand between `<` and `>`"),
    (rf"(state\s+{_TERM})\s*[=:]\s*([^<{{(\s].*)", r"\1 = <\2>", "members stand between `<` and `>`"),
    (r"(check|identify|verify|test)\s+([<{].*)", r"\1 S[t] = \2", "a state needs a name"),
    (r"(horizon|discount|reward|action|latent)\s*[=:]\s*(.+)", r"\1 \2", "only a space follows this keyword"),
    (rf"({_NAME}\s*=\s*-?[\d.]+)", r"param \1", "a number is named with `param`"),
    (rf"(policy\s+{_NAME})[\s:=]+({_TERM})\s*[=~]\s*(.+)", r"\1: \2 ~ \3", "a policy's rules take `:` and `~`"),
    (rf"({_TERM})\s*(?::?=|<-(?=.*\())\s*(.+)", r"\1 ~ \2", "a mechanism is written with `~`"),
    (rf"(check|assert(?: not)?)\s+({_NAME})\s+(?:is\s+)?([a-z ]+)", r"\1 \3 \2", "the criterion comes first"),
    (r"(?!check|assert).*(?:_\|\|_|⊥).*", r"check \g<0>", "an independence is not a statement by itself"),
    (
        r"(load|save|report|draw|export|import|include)\s+([^\s\"']+\.\w+)(.*)",
        r'\1 "\2"\3',
        "a path takes double quotes",
    ),
    (rf"(estimate\s+{_NAME})\s*-\s*(.+)", r"\1 vs \2", "a difference of policies is written with `vs`"),
    (r"(.*?)\s+(?:as |to |in )?latex", r"\1; show latex", "LaTeX has a statement of its own"),
    (r"(.*(?:_\|\|_|⊥).*)\bgiven\b(.*)", r"\1|\2", "what is given follows `|`"),
    (r"(check.*?)\s+(?:at |with )?(horizon \d+)", r"\2; \1", "a check is at the model's horizon"),
    (rf"identify\s+({_TERM})\s*(?:->|on)\s*({_TERM})", r"identify P(\2 | do(\1))", "an effect is a probability"),
    (r"(.*\bdo) +([^(),]+)(.*)", r"\1(\2)\3", "`do` takes brackets"),
    (r"(terminal|censored)\s+(?:when|if)\s+(.*)", r"\1 \2", "the condition follows the keyword"),
    (r"(check|assert)\s+(\w+)\s*\((.*)\)", r"\1 \2 \3", "a criterion takes no brackets"),
    (r"(.*)\bif (.+) then (.+) else (.+)", r"\1if(\2, \3, \4)", "`if` is a function"),
    (r"(simulate\s+\d+)(.*)", r"\1 episodes\2", "the number is followed by `episodes`"),
    (rf"((?:define|group)\s+{_TERM})\s*(?::=?|~|<-)\s*(.+)", r"\1 = \2", "this statement is written with `=`"),
    (rf"(group\s+{_NAME})\s*[=:]\s*[<{{(\[](.*)[>}})\]]", r"\1 = \2", "a group's members take no brackets"),
    (r"discover\s+(?:(?:the )?(?:graph|dag)|from\s+\S+)(.*)", r"discover\1", "`discover` works on the logs in hand"),
    (r"(.*\b(?:depth|limit|instrument|confounding|every|seed))\s*=\s*(.+)", r"\1 \2", "only a space follows an option"),
    (r"(.*\b(?:among|where|keep)\b.*?[^=!<>])=([^=].*)", r"\1==\2", "a comparison is written with `==`"),
    (r"(.*\bamong)\s+the\s+treated\b(.*)", r"\1 A == 1\2", "`among` takes a condition on the action"),
    (r"(.*\bamong)\s+the\s+(?:untreated|controls?)\b(.*)", r"\1 A == 0\2", "`among` takes a condition on the action"),
    (r"discover\s+(?:require|requiring|force)\s+(.+)", r"\1; discover", "edges that are known are declared first"),
    (r"((?:estimate|sensitivity|learn|discover)\b.*),\s*(.+)", r"\1 \2", "no comma comes before these options"),
    (r"(report|save|draw|export)\s+(?:to|as)\s+(.+)", r"\1 \2", "the path follows the keyword"),
    (r"(show\s+\w+)\s+(?:of|for)\s+(.+)", r"\1 \2", "what is shown follows at once"),
    (r"(?:show\s+)?counter[\s-]?examples?\s+(.+)", r"show counterexample \1", "this is `show counterexample`"),
    (r"balance\s+.+", r"show \g<0>", "`balance` is not a statement by itself"),
    (r"missing\s+(at random|unseen)", r"missing L \1", "`missing` names the variables that have blanks"),
    (r"(missing\s+.+?)\s+(?:MC?AR|mc?ar|random(?:ly)?)", r"\1 at random", "this is written `at random`"),
    (
        rf"(find\s+\w+)\s+(?:for\s+|of\s+)?({_TERM})(?:\s*,\s*|\s+(?:on\s+|to\s+)?)({_TERM})",
        r"\1 \2 -> \3",
        "the cause and the effect take an arrow",
    ),
    (
        r"estimate\s+E\s*[(\[](.*\bdo\s*\([^=()]*?)(?:\s*=[^()]*)?(\).*)[)\]]",
        r"estimate P(\1\2)",
        "an effect is written as a probability",
    ),
    (rf"({_LOAD}.*\bevery)\s+([a-z]+\b.*)", r"\1 1 \2", "`every` takes a number"),
    (rf"({_LOAD}.*\bsplit)\s+(?:on|by|at)\s+gaps?\b(.*)", r"\1 at gaps\2", "this option is `split at gaps`"),
    (rf"({_LOAD}.*)\bstart( \w+,\s*)(?:stop|end)\b(.*)", r"\1begin\2end\3", "these options are `begin` and `end`"),
    (rf"({_LOAD}.*?)\b(?:(?:keep )?(?:if|where)|filter)\b(.*)", r"\1keep\2", "episodes are chosen with `keep`"),
    (rf"({_LOAD}.*\b(?:encoding|sheet|format))\s+([^\s,'\"]+)(.*)", r"\1 '\2'\3", "this option's value takes quotes"),
    (r"(?:dag|digraph)\s*\w*\s*\{\s*(.*?)[\s;]*\}", r"\1", "edges need no braces, and `import` reads dagitty files"),
)


def rewritings(statement: str) -> Iterator[tuple[str, str]]:
    """Statements that might have been meant, each with what was wrong. Not all of them parse."""
    for word in re.finditer(r'"[^"]*"|\w+(?:-[a-z]+)?', statement):
        if known := _WORDS.get(word[0]) or _WORDS.get(word[0].lower()):
            rest = statement[word.end() :]
            text = statement[: word.start()] + known + (rest if word.start() else re.sub(r"^\s*[=:]\s*", " ", rest))
            yield text, f"there is no {'keyword' if word.start() else 'statement'} `{word[0]}`"
    if re.search(r"\w_\{", statement):
        subscript = r"(?<=\w)_(?:\{([^{}]*)\}|([tT]|\d+)\b)"
        yield re.sub(subscript, r"[\1\2]", statement), "a time index takes square brackets"
    if load := re.fullmatch(rf"({_LOAD})\s*(.+)", statement):
        options = re.sub(rf"\b({_ROLE})(?:\s*=\s*|\s+)({_NAME})\s*,?\s*", r"\1 \2, ", load[2]).rstrip(", ")
        yield f"{load[1]} {options}", "commas come between the options of `load`"
        if listed := re.search(rf"\b(text|skip|carry)\s+{_NAME}(?:\s*,\s*{_NAME}(?=\s*(?:,|$)))+", statement):
            each = re.sub(r"\s*,\s*", f", {listed[1]} ", listed[0])
            yield statement.replace(listed[0], each), f"`{listed[1]}` is written once for each"
    for pattern, meant, problem in _SHAPES:
        if match := re.fullmatch(pattern, statement, re.DOTALL):
            yield re.sub(r"[\s;]*\n\s*", "; ", match.expand(meant)), problem

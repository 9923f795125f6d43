"""Says what went wrong when the parser stops, in the terms of what the user meant."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Final

from lark import Lark, Token, UnexpectedInput, UnexpectedToken

from ...engine.errors import Error, closest
from ..syntax.terms import name_of
from .reading import CLOSERS, Reading, reads
from .slips import rewritings
from .source import Source, Span

_DESCRIPTIONS: Final = {
    "NAME": "a name",
    "QUOTED": "text in double quotes",
    "CATEGORY": "a category",
    "NUMBER": "a number",
    "INTEGER": "a step number",
    "ANCHOR": "`t` or `T`",
    "ARROW": "an arrow",
    "WALK": "a kind of path (`~*~`, `~>`, `<~>`, `<~*~`, `<~*~>`)",
    "CRITERION": "a criterion",
    "_INDEPENDENT": "`_||_`",
    "_END": "the end of the statement",
    "$END": "the end of the statement",
    **dict.fromkeys(("SIGN", "TIMES", "POWER", "COMPARISON", "_AND", "_OR"), "an operator"),
}
_KEYWORDS: Final = re.compile(r"\(\?i:([a-z ]*)(?:\(([a-z |]+)\))?\??\)")
_CONNECTIVES: Final = frozenset(["and", "at", "by", "for", "from", "given", "in", "is", "of", "on", "to", "with"])
_MAX_SLIP: Final = 300
"""In characters. A longer statement is no better for being repeated."""
_ODD_ARROW: Final = re.compile(r"<?[-=–—−]+>|<[-=–—−]+|--+|[⇒⟶⟵⟷]")  # noqa: RUF001
_WORD: Final = re.compile(r"\w+")
_OTHER_USES: Final = {"by": "; subgroups are `for each L`"}
_TAKING_POLICIES: Final = frozenset(["estimate", "sensitivity", "learn", "vs"])
_REST_OF_INDEX: Final = re.compile(r"[^\[\]\n>]*\]")


def explain(failure: UnexpectedInput, reading: Reading, parser: Lark) -> Error:
    stuck = _Stuck(failure, reading, parser)
    return next(stuck.diagnoses())


def keywords(parser: Lark, terminals: Iterable[str]) -> list[str]:
    """The words that these terminals stand for."""
    patterns = (parser.get_terminal(name).pattern.value for name in terminals if name != "$END")
    spaced = (re.sub(r"\[[^]]*\]\+", " ", pattern).replace("[sz]", "z") for pattern in patterns)
    found = (_KEYWORDS.match(pattern) for pattern in spaced)
    return sorted(match[1] + word for match in found if match for word in (match[2] or "").split("|"))


def descriptions(parser: Lark, terminal: str) -> list[str]:
    """What a user can type for a terminal."""
    if terminal in _DESCRIPTIONS:
        return [_DESCRIPTIONS[terminal]]
    return [f"`{word}`" for word in keywords(parser, [terminal]) or [parser.get_terminal(terminal).pattern.value]]


class _Stuck:
    def __init__(self, failure: UnexpectedInput, reading: Reading, parser: Lark) -> None:
        self.reading = reading
        self.parser = parser
        self.tokens = reading.tokens
        self.text = reading.source.text
        token = failure.token if isinstance(failure, UnexpectedToken) else None
        self.at_end = token is not None and token.type in ("$END", "_END")
        if self.at_end and self.tokens:
            start = end = reading.span(self.tokens[-1]).end
        else:
            start = failure.pos_in_stream or 0
            end = start + len(token or " ")
        self.span = Span(reading.source, start, end)
        self._is_in_index = reading.brackets[-1:] == ["["]
        self._opens_with_keyword = bool(self.tokens and keywords(parser, [self.tokens[0].type]))

    def diagnoses(self) -> Iterator[Error]:
        """Likely mistakes first. The last one always applies."""
        if self.tokens and self.tokens[-1].type == "NAME":
            name_of(self.tokens[-1])
        yield from self._natural_slip()
        yield from self._broken_phrase()
        yield from self._misspelt_keyword()
        yield from self._odd_arrow()
        yield from self._name_without_quotes()
        yield from self._odd_index()
        yield from self._open_bracket()
        yield self._expected()

    def _accepted(self, count: int) -> set[str]:
        """The terminals that may follow the first `count` tokens of the statement."""
        # A parser with no transformer, so that trying tokens builds nothing.
        state = self.parser.parse_interactive("")
        state.parser_state.parse_conf.callbacks = {}
        for token in self.tokens[:count]:
            state.feed_token(token)
        return set(state.accepts())  # type: ignore[no-untyped-call]

    def _natural_slip(self) -> Iterator[Error]:
        whole = self.reading.failed_statement(self.span.start)
        statement = re.sub(r"\s+#[^\"'\n]*$", "", whole.text, flags=re.MULTILINE).rstrip()
        for meant, problem in rewritings(statement) if len(statement) <= _MAX_SLIP else ():
            if self._parses(meant):
                yield Error(problem, whole._replace(end=whole.start + len(statement)), f"write `{meant}`")

    def _parses(self, text: str) -> bool:
        with suppress(UnexpectedInput, Error), reads(Reading(Source(text))):
            self.parser.parse(text)
            return bool(text)
        return False

    def _broken_phrase(self) -> Iterator[Error]:
        """A keyword of several words is one token, so the parser stops at its first word, or reads that as a name."""
        # `split` and `from` are keywords by themselves too.
        last = enumerate(self.tokens[-1:], len(self.tokens) - 1)
        earlier = [(count, self.reading.span(token).start) for count, token in last if token.type == "NAME"]
        for count, start in [(len(self.tokens), self.span.start), *earlier]:
            if count and (word := _WORD.match(self.text, start)):
                phrases = [each for each in keywords(self.parser, self._accepted(count)) if " " in each]
                own = [each for each in phrases if each.split()[0] == word[0].lower()]
                if own and not self._says(start, own):
                    rests = " or ".join(f"`{each.partition(' ')[2]}`" for each in own)
                    fix = "write " + " or ".join(f"`{each}`" for each in own) + _OTHER_USES.get(word[0].lower(), "")
                    yield Error(f"`{word[0]}` must be followed by {rests}", Span(self.span.source, *word.span()), fix)

    def _says(self, start: int, phrases: Iterable[str]) -> bool:
        words = _WORD.findall(self.text[start : start + _MAX_SLIP].lower())
        return any(words[: phrase.count(" ") + 1] == phrase.split() for phrase in phrases)

    def _misspelt_keyword(self) -> Iterator[Error]:
        # A misspelt keyword is read as a name, so the parser stops at it or at the token after it.
        word = re.match(r"\w+", self.text[self.span.start : self.span.start + 40])
        suspects = (
            [(len(self.tokens), Span(self.span.source, self.span.start, self.span.start + word.end()))] if word else []
        )
        if self.tokens and self.tokens[-1].type == "NAME" and (word or self.at_end or self.span.text[0] == '"'):
            suspects.insert(0, (len(self.tokens) - 1, self.reading.span(self.tokens[-1])))
        for count, span in suspects:
            known = keywords(self.parser, self._accepted(count))
            guess = closest(span.text, known, cutoff=0.7)
            if guess and guess != span.text.lower():
                what = "keyword" if count else "statement"
                yield Error(f"there is no {what} `{span.text}`", span, f"did you mean `{guess}`?")

    def _odd_arrow(self) -> Iterator[Error]:
        start = self.span.start
        if self.tokens and self.tokens[-1].type == "ARROW" and self.tokens[-1].end_pos == start:
            start = self.reading.span(self.tokens[-1]).start
        match = _ODD_ARROW.match(self.text, start)
        if match and match[0] not in ("->", "<-", "<->"):
            yield Error(
                f"`{match[0]}` is not an arrow", Span(self.span.source, *match.span()), "write `->`, `<-` or `<->`"
            )

    def _name_without_quotes(self) -> Iterator[Error]:
        if self.text[self.span.start : self.span.start + 1] in ('"', "'") and len(self.span.text) == 1:
            yield Error("this quote is never closed", self.span, "close it on the same line")
        if self.span.text[:1] == "'":
            yield Error("names and paths take double quotes", self.span, f'write `"{self.span.text[1:-1]}"`')
        if self.at_end or self._is_in_index:
            return
        after_name = bool(self.tokens) and self.tokens[-1].type == "NAME"
        start = self.reading.span(self.tokens[-1]).start if after_name else self.span.start
        match = re.compile(r"\w+(?:[-./ %&$']\w+)*").match(self.text, start)
        if match and match.end() > self.span.start and (after_name or "NAME" in self._accepted(len(self.tokens))):
            name = match[0]
            span = Span(self.span.source, *match.span())
            if len(self.tokens) == 1 and " " in name and not re.match(r" *(\[|,|<?->|<-|[→←↔])", self.text[span.end :]):
                yield self._no_statement()
            is_prose = not _CONNECTIVES.isdisjoint(name.split())
            has_option = after_name and " " in name and bool(self.tokens[1:]) and self.tokens[-2] in _TAKING_POLICIES
            if not (name.isdigit() or has_option or (is_prose and self._opens_with_keyword)):
                fix = f'if it is one name, put it in quotes: `"{name}"`' + "; if not, add a comma" * (" " in name)
                yield Error(f"`{name}` is not a name", span, fix)

    def _odd_index(self) -> Iterator[Error]:
        if self.tokens and self.tokens[-1].type == "NAME" and self.span.text in ("(", "{"):
            yield Error("a time index takes square brackets", self.span, f"write `{self.tokens[-1]}[t]`")
        if self._is_in_index and not self.at_end and _REST_OF_INDEX.match(self.text, self.span.start):
            yield Error(
                f"`{self.span.text}` cannot stand here in a time index",
                self.span,
                "an index is like `t`, `t-1`, `3` or `T+1`; edges, states and queries also take `1..t`",
            )

    def _open_bracket(self) -> Iterator[Error]:
        if self.reading.brackets:
            opener = self.reading.brackets[-1]
            if self.at_end or self._is_in_index or self.span.line > self.reading.span(self.tokens[-1]).line:
                fix = f"add `{CLOSERS[opener.type]}`" + ", or a missing comma" * (not self.at_end and opener != "[")
                yield Error(f"this `{opener}` is never closed", self.reading.span(opener), fix)

    def _no_statement(self) -> Error:
        first: Token = self.tokens[0]
        known = ", ".join(keywords(self.parser, self._accepted(0)))
        return Error(f"there is no statement `{first}`", self.reading.span(first), f"write an edge, or one of: {known}")

    def _expected(self) -> Error:
        if len(self.tokens) == 1 and self.tokens[0].type == "NAME" and (self.at_end or self.span.text[0] == '"'):
            return self._no_statement()
        accepted = self._accepted(len(self.tokens))
        accepted -= {"SIGN"} if accepted & {"NUMBER", "INTEGER"} else set()
        accepted -= {"QUOTED"} if "NAME" in accepted else set()
        described = {text for name in accepted for text in descriptions(self.parser, name)}
        options = sorted(described) if self.tokens else ["a statement"]
        wanted = ", ".join(options[:-1]) + " or " * (len(options) > 1) + options[-1]
        found = f"`{self.span.text}`" if self.span.text.isprintable() else "a character that cannot be shown"
        problem = "this statement is unfinished" if self.at_end else f"{found} cannot stand here"
        return Error(problem, self.span, f"write {wanted}{self._example()}")

    def _example(self) -> str:
        """A statement that opens with the same keywords."""
        from .manual import pages

        opening = f"{self.tokens[0].lower()} " if self._opens_with_keyword else None
        own_first = sorted(pages(), key=lambda page: f"{page.title} " != opening)
        examples = (each.strip() for page in own_first for each in re.split("[;\n]", page.topic.example))
        alike = [example for example in examples if opening and example.startswith(opening)]
        seconds = keywords(self.parser, self._accepted(1)) if alike else []

        def second_keyword(words: Sequence[str]) -> list[str]:
            return [word.lower() for word in words[1:2] if word.lower() in seconds]

        best = min(alike, key=lambda each: second_keyword(each.split()) != second_keyword(self.tokens), default=None)
        return f"; a whole statement is like `{best}`" if best else ""

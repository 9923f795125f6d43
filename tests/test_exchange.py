"""dagitty, edge lists and networkx, in and out."""

import random
from pathlib import Path

import networkx as nx
import pytest
import statewise
from generators import random_spec, static_edges
from oracle import Unrolled, label

ODD = r"<b>&_$\{[red]"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(text, name="g.dagitty"):
    Path(name).write_text(text, encoding="utf-8", newline="")
    session = statewise.Session()
    session.run(f'import "{name}"')
    return session


def canonical(edges):
    forward = ((v, "->", u) if arrow == "<-" else (u, arrow, v) for u, arrow, v in edges)
    return {(min(u, v), arrow, max(u, v)) if arrow == "<->" else (u, arrow, v) for u, arrow, v in forward}


def edges_of(session, horizon=None):
    return {" ".join(edge) for edge in canonical(session.unroll(horizon).edges)}


def refusal(text, name="g.dagitty"):
    with pytest.raises(statewise.Error) as caught:
        imported(text, name)
    return caught.value


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("dag { a -> b <- c <-> d }", {"a -> b", "c -> b", "c <-> d"}),
        ('bb="0,0,1,1"\na [exposure,pos="1,1"]\na -> { b c }\nb <-> c', {"a -> b", "a -> c", "b <-> c"}),
        ("a -> b", {"a -> b"}),
        ("a E @0,0\nb O @1,0\nc 1 @1,1\n\n0 1 0\n0 0 0\n1  1  0\n", {"a -> b", "c -> a", "c -> b"}),
        ("Effect of a -> b\n\na E\nb O\n\na b\n", {"a -> b"}),
        ("dag{a->{b->c}}", {"a -> b", "a -> c", "b -> c"}),
        ("dag { {a b} -> {c; d} }", {"a -> c", "a -> d", "b -> c", "b -> d"}),
        ("dag { a -> b c -> d }", {"a -> b", "c -> d"}),
        ("dag {\na -> b # why\n -> c\n}", {"a -> b", "b -> c"}),
        ("dag {\na -> b\nb -> c\n[beta=-.5]\n}", {"a -> b", "b -> c"}),
        ('dag { "x -> y" -> "say \\"}\\"" }', {'x -> y -> say "}"'}),
        ('dag { bb="0,0,1,1" a.1 -> 2b [pos="1,2"] }', {"a.1 -> 2b"}),
        ("\ufeffMy graph\r\nhttps://example.org/m1\r\n\r\ndag {\r\na -> b\r\n}\r\n", {"a -> b"}),
        ("g <- dagitty('dag {\n a -> b\n}')\n", {"a -> b"}),
        ("digraph G { node [shape=box]; a -> b; // done\n}", {"a -> b"}),
        ("a%20b E @0,1\nc O @1,1\nd 1 @2,2\n\na%20b c @0.5,0.5\nc d\nd c\n", {"a b -> c", "c <-> d"}),
        ("a 1\nb 1\n\na b b\nb a\n", {"a -> b", "a <-> b"}),
    ],
)
def test_dagitty_as_people_save_it(text, edges):
    assert edges_of(imported(text)) == edges


@pytest.mark.parametrize("seed", range(25))
def test_spacing_and_direction_do_not_change_a_dagitty_graph(seed):
    rng = random.Random(seed)
    edges = static_edges(rng, 7)

    def spelt(u, arrow, v):
        words = [v, arrow.replace("->", "<-"), u] if arrow == "->" and rng.random() < 0.3 else [u, arrow, v]
        words[::2] = (rng.choice(["{}", "{}", '"{}"', "{{{}}}"]).format(word) for word in words[::2])
        return rng.choice(["", " ", " ", "\n", "\t"]).join(words) + rng.choice(["", "", " [beta=1]"])

    text = "".join(spelt(*edge) + rng.choice([" ", "\n", ";", " # a -> b\n"]) for edge in edges)
    assert canonical(imported(f"dag {{{text}}}").unroll().edges) == canonical(edges)


@pytest.mark.parametrize(
    "text",
    [
        'dag { X [exposure,pos="1,2"] Y [outcome] U [latent] Z [adjusted] U -> {X Y} Z -> X -> Y }',
        "X E @1,2\nY O\nU U\nZ A\n\nU X Y\nZ X\nX Y\n",
    ],
)
def test_roles_and_positions_survive_a_round_trip(text):
    session = imported(text)
    assert session.unroll().roles == {"X": "action", "Y": "reward", "U": "latent", "Z": "observed"}
    assert session.run("check backdoor adjusted")[0].witness == ("X", "<-", "U", "->", "Y")
    session.run('export "out.dagitty"')
    lines = set(Path("out.dagitty").read_text().splitlines())
    assert {'X [exposure,pos="1.0,2.0"]', "Y [outcome]", "U [latent]", "Z [adjusted]"} < lines


def test_a_vertex_called_a_does_not_come_back_as_an_exposure():
    imported("dag { A -> B }").run('export "out.dagitty"')
    assert Path("out.dagitty").read_text() == "dag {\nA\nB\nA -> B\n}\n"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("dag { a -> b }\ndag { b -> c }", 2, "holds 2 graphs"),
        ("dag {\na -- b }", 2, "undirected"),
        ("dag {\na @-> b }", 2, "circle"),
        ("pag { a -> b }", 1, "PAG"),
        ("dag {\na -> b\nb -> c\nc -> a\n}", 4, "cycle"),
        ("dag {\nW [hidden_confounder] }", 2, "might be a role"),
        ("dag {\nW [type=latent] }", 2, "might give"),
        ("dag {\nW [selected] }", 2, "selected"),
        ("dag {\nW [latent, outcome] }", 2, "is latent"),
        ('dag {\nW [pos="1;2"] }', 2, "not a position"),
        ("dag {\na -> b, c }", 2, "comma"),
        ("dag {\na -> b [outcome] }", 2, "on an edge"),
        ("dag {\na -> b [dir=both] }", 2, "`dir`"),
        ("dag {\nA[1] -> b }", 2, "unexpected"),
        ('dag {\n"A[1]" [exposure]\n"A[2]" }', 3, "steps of one variable"),
        ("dag { a -> b }\nb -> c }", 2, "more of it follows"),
        ("dag {\na -> b", 1, "never closed"),
        ("dag { }", 1, "empty"),
        ("dag " + "{" * 200, 1, "nested at most"),
        ("a 1\nb 1\n\na c\n", 4, "not among the vertices"),
        ("", 1, "no graph"),
    ],
)
def test_a_dagitty_file_is_refused_with_its_cause(text, line, cause):
    error = refusal(text)
    assert cause in error.message
    assert error.line == line


def test_a_refused_import_changes_nothing():
    Path("g.dagitty").write_text("dag { c [latent] b -> c -> a }")
    session = statewise.Session()
    before = session.run("a -> b; show graph")[0].statements
    with pytest.raises(statewise.Error, match="cycle"):
        session.run('import "g.dagitty"')
    assert session.run("show graph")[0].statements == before


@pytest.mark.parametrize("seed", range(30))
def test_export_then_import_keeps_the_graph_and_its_roles(seed):
    spec, session = random_spec(seed, oddities=0.2), statewise.Session()
    session.run(spec.script(3) + 'export "g.dagitty"')
    before = session.unroll()
    session.run('reset; import "g.dagitty"')
    expected = canonical((label(u), arrow, label(v)) for u, arrow, v in Unrolled(spec, 3).graph.edges)
    assert canonical(session.unroll().edges) == expected
    assert session.unroll().roles == before.roles


@pytest.mark.parametrize("name", [ODD, 'say "hi"', "a -> b", "graph", "血压", "x # y", "L[0]"])
def test_names_stay_text_in_dagitty(name):
    session = statewise.Session()
    session.run(f'"{name.replace(chr(34), 2 * chr(34))}" -> Y; export "g.dagitty"; reset; import "g.dagitty"')
    assert session.unroll().edges == ((name, "->", "Y"),)


def test_export_says_what_dagitty_cannot_hold():
    (result,) = statewise.run('X -> node -> Y; action X; reward 2 * Y; export "g.dagitty"')
    formula, name = result.notes
    assert "formula" in formula
    assert "`node`" in name


def test_export_quotes_steps():
    statewise.run('A[t] -> Y[t+1]; export "g.dagitty" horizon 1')
    assert '"A[1]" -> "Y[2]"' in Path("g.dagitty").read_text()


def test_a_refused_export_keeps_the_file():
    Path("model.cg").write_text("mine")
    with pytest.raises(statewise.Error, match="no format"):
        statewise.run('a -> b; export "model.cg"')
    assert Path("model.cg").read_text() == "mine"


@pytest.mark.parametrize("statement", ['import "g.dagitty"', 'export "g.dagitty"', 'draw "g.svg"'])
def test_a_session_without_files(statement):
    with pytest.raises(statewise.Error, match="may not use files"):
        statewise.run(f"a -> b; {statement}", files=False)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "from,to\na b,c\nc,d\n",
        "\ufeffEdges of my graph\r\n\r\nSource;Target;weight\r\na\xa0b;c;0,5\r\n;;\r\n c ;d;1\r\n",
        'child\tparent\nc\t"a\nb"\nd\tc\n',
        '"";"from";"to"\n"1";"a b";"c"\n"2";"c";"d"\n',
        "from,link,to\nc,<-,a b\nfrom,link,to\nc,-->,d\n",
    ],
)
def test_edge_lists_as_people_save_them(text):
    assert edges_of(imported(text, "g.csv")) == {"a b -> c", "c -> d"}


@pytest.mark.parametrize(
    "text",
    [
        "from,to,type,lag\nA,Y,directed,1\nL,A,bidirected,0\n",
        "from,to,arrow,Lag (weeks)\nA,Y,,1.0E+00\nL,A,<->,0.0\n",
        "from,to,arrow\nA[t],Y[t+1],->\nL[t],A[t],<->\n",
    ],
)
def test_edge_lists_over_time(text):
    assert edges_of(imported(text, "g.csv"), 1) == {"A[1] -> Y[2]", "A[1] <-> L[1]"}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a,b\nb,c\n", 1, "no header"),
        ("from,to\n", 1, "no edges"),
        ("from,to\na,b\nc,\n", 3, "both ends"),
        ("from,to\na,b,c\n", 2, "more cells"),
        ('from,to\na,"b\nc,d\n', 2, "cannot read this row"),
        ("from,to,type\na,b,undirected\n", 2, "undirected"),
        ("from,to,type\na,b,maybe\n", 2, "not an arrow"),
        ("from,to,lag\na,b,-1\n", 2, "not a lag"),
        ("from,to,lag\na,b,\n", 2, "no lag"),
        ("from,to,lag,delay\na,b,1,2\n", 1, "could each hold"),
        ("from,to\nage,b\nage.,c\n", 3, "differ only"),
        ("from,to\nage,b\na\u200bge,c\n", 3, "differ only"),
        ("from,to\na,b\nb,a\n", 3, "cycle"),
    ],
)
def test_an_edge_list_is_refused_with_its_cause(text, line, cause):
    error = refusal(text, "g.csv")
    assert cause in error.message
    assert error.line == line


@pytest.mark.parametrize("seed", range(10))
def test_networkx_round_trip(seed):
    first, second = statewise.Session(), statewise.Session()
    first.run(random_spec(seed, oddities=0.2).script(3))
    second.import_networkx(first.unroll().to_networkx())
    assert edges_of(second) == edges_of(first)
    assert second.unroll().roles == first.unroll().roles


def test_separation_in_an_imported_graph_agrees_with_networkx():
    rng, session = random.Random(1), statewise.Session()
    graph = nx.DiGraph((u, v) for u, _, v in static_edges(rng, 9, bidirected=0))
    session.import_networkx(graph)
    for _ in range(40):
        x, y, *given = rng.sample(sorted(graph), 4)
        holds = session.run(f"check {x} _||_ {y} | {', '.join(given)}")[0].holds
        assert holds == nx.is_d_separator(graph, x, y, set(given))


def test_networkx_keeps_positions():
    session = imported('dag { a [pos="1,2"] a -> b }')
    graph = session.unroll().to_networkx()
    assert graph.nodes["a"]["pos"] == (1, -2)
    session.run("reset")
    session.import_networkx(graph)
    session.run('export "out.dagitty"')
    assert 'a [pos="1.0,2.0"]' in Path("out.dagitty").read_text()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (nx.Graph([("a", "b")]), "not a directed"),
        (nx.DiGraph([(1, "1")]), "both written"),
        (nx.DiGraph([("a", "b", {"arrow": "--"})]), "has the arrow"),
        (nx.DiGraph([("a", "b"), ("b", "a")]), "cycle"),
    ],
)
def test_a_networkx_graph_is_refused_with_its_cause(graph, cause):
    with pytest.raises(statewise.Error, match=cause):
        statewise.Session().import_networkx(graph)


REGIME = 'dag { A1 [exposure,pos="1,2"] A2 [exposure] Y [outcome] L1 -> A1 -> L2 -> A2 -> Y {L1 L2} -> Y }'


def test_exposures_renamed_to_stages():
    Path("g.dagitty").write_text(REGIME)
    session = statewise.Session()
    script = 'import "g.dagitty" A[1] = A1, A[2] = A2; state S[1] = <L1>; state S[2] = <L1, A[1], L2>; check S'
    (result,) = session.run(script + '; export "out.dagitty"')[:1]
    assert (result.holds, result.scope) == (True, 2)
    assert {"A[1] -> L2", "L2 -> A[2]"} <= edges_of(session)
    assert '"A[1]" [exposure,pos="1.0,2.0"]' in Path("out.dagitty").read_text()


@pytest.mark.parametrize(
    ("renamings", "message"),
    [
        ("A[1] = a1", "no vertex `a1`"),
        ("A[1] = A1, A[2] = A1", "two names"),
        ("A[1] = A1, A[1] = A2", "would both be"),
        ("L1 = L2", "would both be"),
        ("A[1] = A1, A[2] = L2", "steps of one variable"),
    ],
)
def test_renamings_that_make_no_sense(renamings, message):
    Path("g.dagitty").write_text(REGIME)
    with pytest.raises(statewise.Error, match=message):
        statewise.run(f'import "g.dagitty" {renamings}')


def test_a_name_that_dagitty_refuses_gets_a_note():
    assert "`constructor`" in statewise.run('constructor -> Y; export "g.dagitty"')[-1].notes[0]

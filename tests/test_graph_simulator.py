"""YAML models of `graph-simulator`. Expected means are worked out from the definition of each kernel."""

from math import exp

import pytest
import statewise

A = "A:\n  kernel: {type: uniform, sample_domain: [1, 3], probs: [1, 3]}\n"
TERM = "terms: [{intercept: 1, value: 0.5, variables: {1: [A, A]}}]"


@pytest.fixture
def imported(tmp_path):
    def load(text):
        session, path = statewise.Session(), tmp_path / "model.yaml"
        path.write_text(text)
        session.run(f'import "{path}"')
        return session

    return load


def mean_at(session, step):
    return session.run(f"reward Y[t] * (t == {step}) + 0 * A[t-1]; horizon 9; value null")[-1].value


@pytest.mark.parametrize(
    ("kernel", "start_up", "later"),
    [
        ("type: constant, value: 4", 4, 4),
        (f"type: linear, sample_domain: [0, 2], {TERM}", 1, 0.25 * 1.5 + 0.75 * 5.5),
        (f"type: linear, sample_domain: [0, 2], lower_bound: 2, upper_bound: 5, {TERM}", 1, 0.5 + 0.75 * 5),
        (f"type: linear, sample_domain: [0, 20], upper_bound: 1, noise: 0.5, {TERM}", 10, 5.5),
        ("type: binomial, dim: 4, terms: [{intercept: 1}]", 2, 4 / (1 + exp(-1))),
        ("type: poisson, limit: {value: 2}, terms: [{intercept: 0}]", 1, 1 - exp(-1)),
        ("type: poisson, limit: {value: 3, variables: {1: [A]}}, terms: []", 1.5, 0.25 * (2 - 3 * exp(-1))),
        (
            "type: linear, sample_domain: [0], terms: [{intercept: 8, indicators: ["
            "{type: greater_than_value, variable: {1: A}, threshold: 1},"
            "{type: greater_than_variable, variable: {1: A}, threshold: {2: A}}]}]",
            0,
            8 * 0.75 * 0.25,
        ),
        (
            "type: mixed, sample_domain: [0], mixed_probs: [1, 4],"
            "kernels: [{type: constant, value: 10}, {type: uniform, sample_domain: [0, 1]}]",
            0,
            2.4,
        ),
    ],
)
def test_kernels(kernel, start_up, later, imported):
    session = imported(f"{A}Y:\n  kernel: {{{kernel}}}\n")
    assert [mean_at(session, 6), mean_at(session, 9)] == pytest.approx([start_up, later])


def test_the_spelling_of_the_papers_appendix(imported):
    session = imported(
        f"{A}Y :\n  kernel :\n    type : ' linear '\n    sample_domain : [0 , 2]\n    terms :\n      - value : 2\n"
        "         indicators : null\n         variable :\n           1: ' A '\n  dependencies :\n  1: [' A ']\n"
    )
    assert mean_at(session, 9) == pytest.approx(5)


def test_an_import_can_be_saved(imported, tmp_path):
    first = imported(f"{A}Y:\n  kernel: {{type: linear, sample_domain: [-1, 2], noise: 0.1, {TERM}}}\n")
    first.run(f'save "{tmp_path}/saved.cg"')
    second = statewise.Session()
    second.run_file(tmp_path / "saved.cg")
    assert mean_at(second, 9) == pytest.approx(0.05 + 0.9 * 4.5)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("{type: linear, sample_domain: [0], terms: [{value: 1, variables: {1: [B]}}]}", "`B` is not known"),
        ("{type: linear, sample_domain: [0], terms: [{value: 1, variables: {1: }}]}", "names no variable"),
        ("{type: linaer}", "did you mean `linear`"),
        ("{type: constant, value: 1, nosie: 0.1}", "did you mean `noise`"),
        ("{type: constant, value: 1, noise: 2}", "from 0 to 1"),
        ("{type: constant, value: .nan}", "expected a number"),
        ("{type: constant, value: 1, value: 2}", "given twice"),
        ("{type: uniform}", "`sample_domain` is missing"),
        ("{type: uniform, sample_domain: [0, 1], probs: [1]}", "one weight for each"),
        ("{type: linear, sample_domain: [0], terms: [{value: 1, variables: {0: [Y]}}]}", "cycle"),
        ("{type: constant]", "not valid YAML"),
    ],
)
def test_mistakes_name_their_line(kernel, message, imported):
    with pytest.raises(statewise.Error, match=message) as caught:
        imported(f"{A}Y:\n  kernel: {kernel}\n")
    assert caught.value.line == 4


def test_a_limit_of_zero_is_no_limit(imported):
    session = imported(A + "Y:\n  kernel: {type: poisson, limit: {value: 0}, terms: [{intercept: 1}]}")
    assert (mean_at(session, 3), mean_at(session, 8)) == pytest.approx((5, exp(1)), rel=0.02)

"""Each layout as people and spreadsheets save it."""

from pathlib import Path

import pytest
from layouts import LAYOUTS, WEIGHTS, write

import ctxmix_qubo as cq


def saved(edit=str, encoding="utf-8", **options):
    def save(frame, path):
        Path(path).write_bytes(edit(frame.to_csv(index=False, **options)).encode(encoding))

    return save


def blank_rows(text):
    header, first, rest = text.split("\n", 2)
    return f"\n{header}\n{first}\n\n{',' * header.count(',')}\n{rest}\n  \n"


FORMS = {
    "semicolons and decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "all quoted": saved(quoting=1),
    "byte-order mark": saved(encoding="utf-8-sig"),
    "UTF-16 with tabs": saved(encoding="utf-16", sep="\t", lineterminator="\r\n"),
    "old Mac newlines": saved(lineterminator="\r"),
    "mixed newlines": saved(lambda text: text.replace("\n", "\r\n", 3)),
    "upper case": saved(str.upper),
    "spaces": saved(lambda text: text.replace(",", " , ")),
    "empty rows": saved(blank_rows),
    "trailing separators": saved(lambda text: text.replace("\n", ",\n")),
    "NA": saved(na_rep="NA"),
}


def loss(paths, options):
    problem = cq.read_table(paths, **options)
    problem = problem.floored_as(problem.plain_form)
    return problem.loss([WEIGHTS[name.lower()] for name in problem.names])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", FORMS)
def test_the_clean_files_result(layout, form):
    tables, options, expected = LAYOUTS[layout]()
    assert loss(*write(tables, options, FORMS[form])) == pytest.approx(expected)


@pytest.mark.parametrize("layout", ["hub", "elections", "games", "wide", "plain", "distribution"])
@pytest.mark.parametrize(
    ("form", "option", "value"),
    [
        (saved(encoding="cp1252"), "charset", "cp1252"),
        (saved(lambda text: "Forecasts\n" + text), "skip_rows", 1),
        (saved(lambda text: "Forecasts,,,\nMade in May, by us\n" + text), "skip_rows", 2),
    ],
)
def test_the_message_names_the_option_that_helps(layout, form, option, value):
    tables, options, expected = LAYOUTS[layout]()
    paths, options = write(tables, options, form)
    with pytest.raises(cq.InputError, match=f"{option}="):
        cq.read_table(paths, **options)
    assert loss(paths, options | {option: value}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cell", "options", "value"),
    [
        ("25%", {}, 0.25),
        ("25 %", {"scale": "percent"}, 25),
        ("−1,5", {"scale": "logit"}, -1.5),
        ("2,5E-01", {}, 0.25),
    ],
)
def test_numbers_as_spreadsheets_show_them(cell, options, value):
    Path("t.csv").write_text(f"a;y\n{cell};yes\n", encoding="utf-8")
    assert cq.read_table("t.csv", outcome="y", **options).rows.values[0, 0] == pytest.approx(value)


@pytest.mark.parametrize(("decimal", "first"), [(",", [1.234, 2500]), (".", [1234, 2.5])])
def test_the_decimal_option_settles_thousands(decimal, first):
    Path("t.csv").write_text("a;t\n1,234;5\n2.500;6\n")
    assert cq.read_table("t.csv", target="t", decimal=decimal).rows.values[0, 0].tolist() == first

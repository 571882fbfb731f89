"""Tables with the totals and notes that spreadsheets and databases save below their rows."""

from pathlib import Path

import pytest

from skilled.api import InvalidInput
from skilled_plugins.loaders.eval_yaml.rows.table import file_table

ORDERS = "order,story,amount\n007,It came late.,42.50\n012,A cup is missing.,9.00\n"


def numbers(text, name="rows.csv", wanted=("order", "story", "amount")):
    return [row.number for row in file_table(Path(name), text.encode(), wanted).rows]


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,51.50",
        ",TOTAL:,$51.50",
        "\nGrand Total,2,=SUM(C2:C3)",
        'Gesamtergebnis,,"51,50 €"',
        "合计,,51.5",
        ",,51.50",
        "Total,,51.50\nAverage,,25.75\n,,\nSource: the shop\nExported on 2027-01-02\nPage 1 of 1",
        "(2 rows)",
        "```",
        "Sum,,51.50",
        "Source: the shop",
    ],
)
def test_a_footer_is_no_case(footer):
    assert numbers(ORDERS + footer) == [2, 3]


def test_subtotals_and_a_total_in_json_lines_are_no_cases():
    assert numbers(f"{ORDERS}012 Total,,9.00\n013,Lost.,1\nSubtotal,,1\nGrand Total,,52.50") == [2, 3, 5]
    lines = '{"order": 1, "amount": 2}\n{"order": 2, "amount": 3}\n{"order": "Total", "amount": 5}'
    assert numbers(lines, "rows.jsonl") == [1, 2]


@pytest.mark.parametrize(
    "table",
    [
        "story,amount\nnet,100\ntax,20\ntotal,120",
        f"{ORDERS}Kokku,,51.50",
        f"{ORDERS},,25.75",
        f"{ORDERS}\nAsk Ann about these",
        "story\nOne\nTwo\n\nSource: the shop",
        "story,amount\nIt came late.,4\nA cup is missing.,5\nPage 2 is missing from my invoice.,",
        "story,order,amount\nmax,1,2\nmin,1,1\ncount,,0",
    ],
)
def test_a_last_row_that_may_be_either_is_refused_until_a_case_follows_it(table):
    lines = table.split("\n")
    with pytest.raises(InvalidInput, match=f"rows.csv:{len(lines)}: row {len(lines)} may be a total or a note"):
        numbers(table)
    assert len(lines) in numbers(f"{table}\n{lines[1]}")


@pytest.mark.parametrize(
    "row", ["013,What is the total?,51.50", "013,,3", "\n013,Note: it leaks.,3", "Total,A brand of oil.,51.50"]
)
def test_a_case_that_is_a_little_like_a_footer_stays(row):
    assert len(numbers(ORDERS + row)) == 3


@pytest.mark.parametrize(
    "table",
    [
        "order,story\n1,Late.\n2,Lost.\n3,",
        "order,story,amount\n1,Late.,some\n2,Lost.,all\n3,,none",
        "amount,story\n100,Late.\n200,Lost.\n300,",
        "story,order,amount\nsum,2,5\nsum,,0\nmax,1,2\nmin,1,1",
        "story,amount\nnet,1\ntotal,\ntax,3",
        "story\nhouse\nmean",
    ],
)
def test_a_case_with_an_empty_value_or_the_name_of_an_operation_stays(table):
    assert len(numbers(table)) == table.count("\n")

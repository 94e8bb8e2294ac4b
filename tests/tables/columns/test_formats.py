"""What a cell is worth under the format that training settled."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mcflearn._io.files import InputError, as_table
from mcflearn._io.files.errors import command_wording
from mcflearn.tables._columns.formats import ColumnFormat
from mcflearn.tables._columns.roles import find_roles

NAN = np.nan
HOUR = 1 / 24
COMMAS = ["1.234,56", "7,5", "980"]
DAY_FIRST = ["25/03/2023", "01/02/2023", "14/11/2023"]


def trained(cells, **options):
    roles = find_roles(replace(as_table({"x": cells}), **options))
    return roles.formats["x"]


def read(column_format, cells, **options):
    return column_format.read(replace(as_table({"x": cells}), **options), "x")


def day(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("training", "cases"),
    [
        (COMMAS, {"2.500": 2500, "2,500": 2.5, "2.5": 2.5, "1,234.5": 1234.5, "": NAN}),
        (["1.5", "2,000.25"], {"2.500": 2.5, "2,500": 2500, "2,5": 2.5, "TRUE": 1}),
        ([1.5, 2.25], {"1.125": 1.125, "1e3": 1000}),
        ([1500, 90_000], {"76,630": 76_630, "4.123": 4123, "$8": 8}),
        ([1, 9], {"1.125": 1.125}),
        (["$76,630", "$1,200"], {"$25000": 25_000, "2,500": 2500, "€5": NAN}),
        (["1.200 €", "76.630 €"], {"2.500": 2500, "-2,5 €": -2.5}),
        (["77,556 USD", "1,200 USD"], {"2,500": 2500}),
        (["1,459 €", "1,629 €"], {"1,500": 1.5}),
        (["$900", "$1.2M", "$35K"], {"$2.5k": 2500, "$7": 7, "5k": NAN}),
        (["$3.459", "$3.129"], {"$3.999": 3.999}),
        (["$5", "$7.25"], {"$ (1,234.00)": -1234, "($5)": -5, " $ -   ": 0, "5-": -5, "- $2": -2}),
        (["40%", "7%", "95%"], {"40": 0.4, "0.4": 0.4, "1": 1, "(5%)": -0.05, "250 %": 2.5}),
        (["0.2%", "0.5%", "0.9%"], {"0.4": 0.004, "0.004": 0.004}),
        ([0.4, 0.07], {"40%": 0.4}),
        ([40.5, 7], {"40%": 40}),
        (DAY_FIRST, {"12/01/2023": day(2023, 1, 12), "Jan 12, 2023": day(2023, 1, 12)}),
        (
            ["2023-03-25", "2023-02-01"],
            {
                "Thursday, January 12th, 2023 6:00 PM": day(2023, 1, 12) + 0.75,
                "12-Jan-23": day(2023, 1, 12),
                "12.01.23": day(2023, 1, 12),
                "Jan-23": day(2023, 1, 1),
                "20230112": day(2023, 1, 12),
                "1673481600000": day(2023, 1, 12),
                "2023-01-12 00:00:36": day(2023, 1, 12) + HOUR / 100,
                "2023-02-30": NAN,
            },
        ),
        (["06/25/50", "01/02/75", "11/30/99"], {"06/15/55": day(1955, 6, 15)}),
        (["06/25/31", "01/02/44", "11/30/27"], {"06/15/55": day(2055, 6, 15)}),
        (["1931-06-25", "1960-01-02"], {"06/15/45": day(1945, 6, 15)}),
        (
            ["2023-01-01 09:00+02:00", "2023-01-02 09:00+02:00"],
            {"2023-01-12T04:00:00Z": day(2023, 1, 12) + 0.25, "2023-01-12": day(2023, 1, 12)},
        ),
        (["14:35", "9:10"], {"6:00 PM": 0.75, "12:00:00 AM": 0, "6 am": 0.25, "0.5": 0.5}),
        (["36:00", "9:10"], {"1 days 12:00:00": 1.5, "-1 days +18:00:00": -0.25, "1.5": 1.5}),
        (["1h 30m", "45 min", "2h"], {"PT6H": 0.25, "-6:00:00": -0.25, "3 days": 3}),
        (["45:10", "1:02:03"], {"30:00": HOUR / 2, "2:00:00": 2 * HOUR}),
        (["Y", "N"], {"yes": 1, "FALSE": 0, "maybe": NAN}),
    ],
    ids=lambda value: str(next(iter(value))),
)
def test_a_cell_is_worth_the_same_alone_and_in_any_company(training, cases):
    column_format, cells = trained(training), list(cases)
    together = read(column_format, cells).values
    assert_allclose(together, list(cases.values()), rtol=1e-12)
    assert_array_equal([read(column_format, [cell]).values[0] for cell in cells], together)


def test_stored_numbers_are_not_read_by_the_format():
    assert_array_equal(read(trained(COMMAS), [1.125, "1.125", None]).values, [1.125, 1125, NAN])


@pytest.mark.parametrize(
    ("training", "cells", "note"),
    [
        (["40%", "7%"], ["40"], "'40' in column 'x' lacks the column's percent sign"),
        (["40%", "7%"], [40], "'40' in column 'x' is stored as a number"),
        ([15, 4000], ["4.123"], "is read as thousands"),
        (COMMAS, ["2.500", "2.5"], "'2.5' in column 'x' has the decimal mark '.'"),
    ],
)
def test_a_doubtful_reading_is_reported(training, cells, note):
    (given,) = read(trained(training), cells).notes
    assert note in given


def test_a_file_in_the_other_convention_is_refused_until_it_is_named():
    column_format, cells = trained([1.5, 2.25]), ["1,125", *(f"{i},5" for i in range(20))]
    with pytest.raises(InputError, match=r"row 1: '0,5'.*decimal=','"):
        read(column_format, cells)
    with command_wording(), pytest.raises(InputError, match=r"--decimal ,$"):
        read(column_format, cells)
    assert read(column_format, cells, decimal=",").values[0] == 1.125


def test_one_file_has_one_date_order():
    column_format, cells = trained(DAY_FIRST), ["12/01/2023", "12/25/2023"]
    with pytest.raises(InputError, match=r"row 1: '12/25/2023'.*month first.*date_order"):
        read(column_format, cells)
    assert read(column_format, cells, date_order="mdy").values[0] == day(2023, 12, 1)
    with pytest.raises(InputError, match=r"'12/01/2023'.*day or the month"):
        read(ColumnFormat("date"), cells)


def test_an_unproven_order_comes_from_other_columns_or_is_reported():
    monthly = [f"{month:02}/01/{year}" for year in (2022, 2023) for month in (1, 2, 3)]
    roles = find_roles(as_table({"x": monthly}))
    assert roles.formats["x"].date_order == "month first"
    assert "date_order='dmy'" in roles.notes[0]
    roles = find_roles(as_table({"x": monthly, "other": DAY_FIRST * 2}))
    assert (roles.formats["x"].date_order, roles.notes) == ("day first", ())


def test_whole_thousands_are_told_by_the_numbers_without_a_mark():
    amounts = [5, 70, 300, *range(1001, 90_000, 1013)]
    for mark in ".,":
        cells = [f"{amount:,}".replace(",", mark) for amount in amounts]
        assert read(trained(cells), cells).values.tolist() == amounts


def test_json_counts_milliseconds():
    days = read(trained(["1965-01-01", "1975-01-01"]), [2_181_600_000], milliseconds=True).values
    assert days.tolist() == [25.25]
    assert read(trained(["36:00", "9:10"]), [21_600_000], milliseconds=True).values == 0.25

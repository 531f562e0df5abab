"""Dates, `--ordered` and `--group`."""

import numpy as np
import pandas as pd
import pytest

TIMES = pd.date_range("2024-01-01 00:30", periods=200, freq="7h")
LOAD = TIMES.hour / 10 + (TIMES.day_of_week > 4) + 0.5
FIT = "fit", "data.csv", "--target", "load", "-o", "model"


def write(cells, name="data.csv", **more):
    pd.DataFrame({"at": cells, **more, "load": LOAD[: len(cells)]}).to_csv(name, index=False)
    return name


def predictions(cli, name, *flags):
    return [
        each["prediction"] for each in cli.json("predict", "model", name, *flags)["predictions"]
    ]


def test_every_form_of_a_date_is_read_alike(cli):
    write(TIMES)
    assert cli.json(*FIT)["columns"][0]["detail"] == "hour, weekday, trend"
    expected = predictions(cli, "data.csv")
    assert np.std(expected - LOAD.to_numpy()) < 0.05
    for form in (
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M:%S",
        "%m/%d/%y %I:%M %p",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %H:%M",
        "%Y-%m-%dT%H:%M:%S.%f",
    ):
        assert predictions(cli, write(TIMES.strftime(form), "new.csv")) == expected, form
    pd.DataFrame({"at": TIMES}).to_parquet("new.parquet")
    pd.DataFrame({"at": TIMES}).to_excel("new.xlsx", index=False)
    assert predictions(cli, "new.parquet") == predictions(cli, "new.xlsx") == expected


def test_an_ambiguous_day_and_month_is_never_guessed(cli):
    write(TIMES[:40].strftime("%d/%m/%Y %H:%M"), x=np.arange(40) % 3)
    assert "--dates dmy or --dates mdy" in cli.json(*FIT)["columns"][1]["detail"]
    assert "ambiguous" in cli.fails(*FIT, "--keep", "at")
    assert cli.json(*FIT, "--dates", "dmy")["columns"][0]["detail"] == "hour, trend"
    iso = write(TIMES[:40], "iso.csv", x=np.arange(40) % 3)
    assert predictions(cli, "data.csv") == predictions(cli, iso)
    cli("fit", iso, *FIT[2:])
    assert "ambiguous" in cli.fails("predict", "model", "data.csv")
    assert predictions(cli, "data.csv", "--dates", "dmy") == predictions(cli, iso)


def test_an_order_that_the_dates_contradict_is_refused(cli):
    write(TIMES.strftime("%d/%m/%Y"))
    assert "impossible under --dates mdy" in cli.fails(*FIT, "--dates", "mdy")


def test_zones_are_brought_to_that_of_the_fit(cli):
    times = TIMES.tz_localize("+02:00")
    write(times)
    cli(*FIT)
    expected = predictions(cli, "data.csv")
    assert predictions(cli, write(times.tz_convert("UTC"), "new.csv")) == expected
    assert predictions(cli, write(TIMES, "new.csv")) == expected
    cli("fit", "new.csv", *FIT[2:])
    assert "time zones" in cli.fails("predict", "model", "data.csv")


def test_missing_and_impossible_dates_are_counted(cli):
    write(["", "2024-02-30 10:00", *TIMES[2:].astype(str)])
    result = cli.json(*FIT)
    assert result["columns"][0]["missing"] == 2
    assert "1 cell that is not a date ('2024-02-30 10:00'; first at line 3)" in result["notes"][0]
    assert cli.json("update", "model", "data.csv")["rows"] == 400
    assert "should hold dates" in cli.fails("predict", "model", write(np.arange(9), "new.csv"))


def test_ordered_and_group_choose_the_validation(cli):
    write(TIMES, site=[f"s{at % 9}" for at in range(200)])
    assert cli.json(*FIT, "--ordered")["validation"] == "later rows"
    result = cli.json(*FIT, "--group", "site")
    assert (result["validation"], result["columns"][1]["read_as"]) == ("other groups", "set aside")
    assert len(predictions(cli, write(TIMES, "new.csv"))) == 200
    assert cli.json("update", "model", "new.csv")["score"] == pytest.approx(result["score"])
    assert "names the target" in cli.fails(*FIT, "--group", "load")
    write(TIMES, site=["a", "b", "c", ""] * 50)
    assert "no value at line 5" in cli.fails(*FIT, "--group", "site")


def test_a_file_with_summer_and_winter_offsets_keeps_its_clock(cli):
    times = pd.date_range("2024-03-01", periods=400, freq="5h", tz="Europe/Paris")
    table = pd.DataFrame({"at": times, "load": 0.5 + (times.hour == 8)})
    table[:140].to_csv("data.csv", index=False)
    table[150:].to_csv("summer.csv", index=False)
    printed = cli(*FIT, "--ordered").out
    assert "on the same rows" in printed
    assert cli.json("evaluate", "model", "summer.csv")["r2"] > 0.9
    assert "one column" in cli.fails(*FIT, "--group", "at", "--group", "load")

"""Each way in for a table takes a workbook, and a choice of columns."""

import pytest
from typer.testing import CliRunner

from epivox.cli import app
from epivox.errors import InputError
from epivox.model.datasets.manifest import read_manifests
from epivox.store.sqlite import SqliteStore
from tests.surveillance.agency import Agency
from tests.test_tables import workbook


def run(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False).stdout


def test_regions(tmp_path):
    table, name = tmp_path / "regions.xlsx", "Peña, " * 12 + "County"
    table.write_bytes(workbook(one=[["FIPS", "GEOID", "Name"], [(6001, "00000"), "0500", name]]))
    with pytest.raises(InputError, match="--column code=fips or --column code=geoid"):
        run("region", "import", table, "--data", tmp_path)
    run("region", "import", table, "--column", "code=fips", "--data", tmp_path)
    assert f"\n06001\t{name}\t" in run("region", "list", "--data", tmp_path)


def test_laboratory_results(tmp_path):
    table, choices = tmp_path / "lab.xlsx", ["referral_code=Slip", "result=PCR"]
    with Agency(SqliteStore(tmp_path / "epivox.sqlite")) as agency:
        table.write_bytes(workbook(one=[["Slip", "PCR"], [agency.screen(1.0).code, True]]))
        reply = agency.call("POST", "lab", content=table.read_bytes(), params={"column": choices})
    assert reply.json()["added"] == 1
    options = [f"--column={choice}" for choice in choices]
    assert "1 already known" in run("lab", "import", table, *options, "--data", tmp_path)


def test_manifests(tmp_path):
    (tmp_path / "a.wav").touch()
    table = tmp_path / "list.xlsx"
    rows = [["File", "Speaker", "Task", "PCR", "Years"], ["a.wav", (7, "000"), "vowel", "Flu", 41]]
    table.write_bytes(workbook(one=rows))
    [one] = read_manifests([table], ["label=pcr", "age=years"])
    assert (one.person, one.label, one.age) == ("007", "flu", 41)
    with pytest.raises(InputError, match=r"no recording has the label healthy.* flu "):
        run("train", "svm", table, "--column", "label=pcr", "--out", tmp_path / "out")

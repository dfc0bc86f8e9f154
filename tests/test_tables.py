import csv

from piq_hw.tables import write_csv


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+a", "-a", "@a", "\t=a", 'a,"b"\nc', "é\udcff"]
    write_csv(tmp_path / "t.csv", [{"=name": text, "value": -1.5, "none": None} for text in texts])
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        heading, *rows = csv.reader(file)
    assert heading == ["'=name", "value", "none"]
    assert [row[0] for row in rows] == [*(f"'{t}" for t in texts[:5]), texts[5], "é\\udcff"]
    assert {tuple(row[1:]) for row in rows} == {("-1.5", "")}

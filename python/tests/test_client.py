"""Enrolling, searching and reading cases."""

import os
import shutil
from pathlib import Path

import pandas
import pytest
import ridgeline
from conftest import Server, run_on
from ridgeline import Client, Input
from ridgeline.v1.cases_pb2 import AddLiftRequest, SaveCaseRequest, SearchLiftRequest

ROLLED = "gallery/synth-0-00001.png"
LATENT = "latent/synth-0-00001-latent-1.png"


def test_a_search_gives_what_the_command_gives(
    client: Client, server: Server, prints: Path
) -> None:
    words = ["--gallery=four", "--top=3", "--ppi=500", "--mirror=maybe", "--roi=10,20,400,450"]
    [line] = run_on(server, "search", *words, prints / LATENT)
    [result] = client.search(
        prints / LATENT, top=3, ppi=500, mirror="maybe", roi=(10, 20, 400, 450)
    )
    assert result.candidates[0].subject == "synth-0-00001"
    assert (result.searched, result.complete) == (4, True)
    for ours, theirs in zip(result.candidates, line["candidates"], strict=True):
        assert (ours.subject, ours.finger, ours.print) == (
            theirs["subject"],
            theirs["finger"],
            theirs["print"],
        )
        assert ours.score == pytest.approx(theirs["score"], abs=0.06)


def test_a_failed_search_never_looks_like_an_empty_list(
    client: Client, prints: Path, tmp_path: Path
) -> None:
    (tmp_path / "junk.png").write_bytes(b"no image")
    with pytest.raises(ridgeline.InvalidInput, match="junk.png: "):
        client.search(tmp_path / "junk.png")

    in_memory = Input("lift.png", content=(prints / LATENT).read_bytes())
    results = client.search([tmp_path / "junk.png", in_memory, tmp_path / "gone.png"], top=2)
    with pytest.raises(ridgeline.InvalidInput, match="gone.png: no such file"):
        _ = results[2].candidates
    table = results.to_pandas()
    assert table["error"].notna().tolist() == [True, False, False, True]
    assert table["rank"].tolist() == [pandas.NA, 1, 2, pandas.NA]
    assert table["subject"][1] == "synth-0-00001"


def test_filters_filter_and_an_empty_one_is_refused(client: Client, prints: Path) -> None:
    [result] = client.search(prints / LATENT, subjects=pandas.Series(["synth-0-00003"]))
    assert [candidate.subject for candidate in result.candidates] == ["synth-0-00003"]
    with pytest.raises(ridgeline.InvalidInput, match="subjects is empty"):
        client.search(prints / LATENT, subjects=[])


def test_a_missing_gallery_stops_a_batch(empty: Client, prints: Path) -> None:
    with pytest.raises(ridgeline.NotFound):
        empty.search(prints / "latent")


def test_a_folder_is_enrolled_in_order_with_its_faults(
    empty: Client, prints: Path, tmp_path: Path
) -> None:
    for name in ("a/same.png", "b/same.bmp", "c/Müller.png", ".hidden.png", "Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(prints / ROLLED, tmp_path / name)
    (tmp_path / "d.png").write_bytes(b"no image")
    (tmp_path / "list.csv").write_text("path\n")
    (tmp_path / "c/circle").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "e.png")

    calls = []
    with pytest.warns(match="list.csv"):
        rows = empty.enroll(tmp_path, progress=lambda *call: calls.append(call))
    assert [row.status for row in rows] == ["failed", "failed", "added", "failed", "failed"]
    assert "same subject" in str(rows[0].error) and "regular file" in str(rows[4].error)
    assert calls == [(done, 5) for done in range(1, 6)]
    assert empty.prints().to_pandas()["subject"].tolist() == ["Müller"]
    assert empty.enroll(tmp_path / "c/Müller.png")[0].status == "unchanged"
    with pytest.raises(ridgeline.InvalidInput, match="d.png: "):
        empty.enroll(tmp_path / "d.png")


def test_a_table_never_puts_a_print_under_a_guessed_subject(empty: Client, prints: Path) -> None:
    table = pandas.DataFrame(
        {
            "Path": [prints / ROLLED] * 5 + [None],
            "subject": ["007", 7, None, "b", "c", "d"],
            "finger": [2.0, None, None, "thumb", None, None],
            "ppi": ["500", None, None, None, "many", None],
        }
    )
    rows = empty.enroll(table)
    assert (rows[0].subject, rows[0].finger, rows[0].status) == ("007", 2, "added")
    causes = ["dtype=str", "no subject", "position code", "not a number", "no path"]
    for row, cause in zip(rows[1:], causes, strict=True):
        assert cause in str(row.error)
    assert rows.to_pandas()["error"].notna().sum() == 5
    assert empty.status().prints == 1
    with pytest.raises(ridgeline.InvalidInput, match="is a manifest"):
        empty.enroll(prints / "gallery.csv")


def test_cases_are_read_past_the_first_page(client: Client, prints: Path) -> None:
    assert "name" in client.cases().to_pandas().columns
    names = [f"case-{number:03}" for number in range(120)]
    for name in names:
        client.casework.SaveCase(SaveCaseRequest(gallery="four", case=name))
    assert client.cases().to_pandas()["name"].tolist() == names

    request = AddLiftRequest(gallery="four", case=names[0], file=Input(prints / LATENT).load())
    [lift] = client.casework.AddLift(request).lifts
    client.casework.SearchLift(SearchLiftRequest(gallery="four", lift=lift.id))
    history = client.case(names[0]).lifts[0]
    candidates = ridgeline.to_pandas(history.searches[0].result.candidates)
    assert candidates["print.subject"][0] == "synth-0-00001"
    assert "lift_added" in ridgeline.to_pandas(history.entries)["kind"].tolist()
    assert client.case_report(names[0]).startswith(b"%PDF")
    with pytest.raises(ridgeline.NotFound):
        client.case("none")

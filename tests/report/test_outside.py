import csv
import re

import pytest

from usra_bench.errors import InputError
from usra_bench.report.outside import Outside, parse_frames, read_outside
from usra_bench.report.views.published import PUBLISHED
from usra_bench.store.records import DomainColumn

HEADER = "method,task,domain,mean,spread,frames,source\n"
CLEAN = HEADER + "Mine,walker-walk,train,812.125,20.5,2000000,Müller\n"
SAVED = {
    "with a byte order mark": CLEAN.encode("utf-8-sig"),
    "with Windows' line ends": CLEAN.replace("\n", "\r\n").encode(),
    "with empty rows and a note": f"{CLEAN}\n,,,\nFrom the lab book\n".encode(),
    "by hand": "Method, Task, Domain, Mean, SD, Frames, Source\n"
    "Mine, walker-walk, train, 812.125, 20.5, 2M, Müller".encode(),
    "with a blank mean": f"{CLEAN}Mine,walker-walk,color_hard,n/a,,,\n".encode(),
    "with exponents": CLEAN.replace("2000000", "2.00E+06").replace("20.5", "2.05E+01").encode(),
}


def words(text):
    return " ".join(re.sub("─", "", text).split())


@pytest.fixture
def file(tmp_path):
    return tmp_path / "mine.csv"


@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(file, how):
    file.write_bytes(SAVED[how])
    assert read_outside(file) == [
        Outside("Mine", "walker-walk", "train", 812.125, 20.5, 2_000_000, "", "Müller")
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "can't decode byte 0xfc"),
        (CLEAN.replace(",", "\t").encode("utf-16"), "can't decode byte 0xff"),
        (CLEAN.replace(",", ";").encode(), "Its first line is 'method;task;"),
        (f"Results,,,,,,\n{CLEAN}".encode(), "Its first line is 'Results,"),
        (f"Results\n{CLEAN}".encode(), "Expected 1 fields in line 2"),
    ],
)
def test_a_file_saved_in_another_way_is_refused_with_the_cause_and_the_remedy(made_up, file, content, cause):
    file.write_bytes(content)
    message = words(made_up().refusal("--outside", file))
    assert cause in message and "Save it as CSV UTF-8, with commas" in message


@pytest.mark.parametrize(
    "text", ["1500000", "1,500,000", "1_500_000", "1500000.0", "1.5M", "1500k", "1.5E+06"]
)
def test_frames_may_be_written_in_the_usual_ways(text):
    assert parse_frames(text) == 1_500_000


@pytest.mark.parametrize("text", ["500.000", "1,5M", "1,500M", "1,50", "-5", "inf", ""])
def test_frames_that_could_be_misread_are_refused(text):
    with pytest.raises(InputError, match="such as 500000 or 500k"):
        parse_frames(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "No columns"),
        (HEADER, "no results"),
        (HEADER + "A,t,d,about 900", "row 2: the mean 'about 900'"),
        (HEADER + "A,t,d,1200", "not a number from 0 to 1000"),
        (HEADER + 'A,t,d,"1,000"', "the mean '1,000'"),
        (HEADER + "A,t,d,801 ± 35", "the mean '801 ± 35'"),
        (HEADER + "A,t,d,900,,many", "the frames 'many'"),
        (HEADER + ",t,d,900", "the method is empty"),
        (HEADER + "A,t,d,900\nA,t,d,800", "row 3: an earlier row gives this result"),
        (HEADER + 'A,t,d,900,,,"open\nB,t,d,800', "EOF inside string"),
        ("method,task,domain,mean\nA,t,d,812,5", "Expected 4 fields in line 2, saw 5"),
        ("method,task,domain,mean,Mean\nA,t,d,1,2", "needs one column each of"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(file, text, message):
    file.write_text(text, "utf-8")
    with pytest.raises(InputError, match=re.escape(message)):
        read_outside(file)


def test_the_shipped_figures_are_the_reference_ones(shared):
    with (shared / "published.csv").open(newline="") as reference:
        for row, result in zip(csv.DictReader(reference), read_outside(PUBLISHED), strict=True):
            figures = (row["task"], row["domain"], float(row["mean"]), float(row["spread"] or -1))
            assert (*result[1:4], result.spread or -1) == figures
            assert result.method.startswith(row["method"])
            assert result.source.split()[0] == row["source"].split()[0]


def test_the_svea_that_simgrl_quotes_is_named_for_its_overlay(made_up):
    # Its video_easy figures in that table are those of DMC-GB's column "SVEA (overlay)".
    text = words(made_up(domains=["video_hard"]).report("--show", "published"))
    assert "SVEA (overlay) [2] 385 (63)" in text
    assert "[2] SimGRL paper" in text and "SVEA [2]" not in text


def test_published_figures_stand_apart_and_change_none_of_ours(made_up):
    suite = made_up(methods=["USRA"], domains=["train"], returns=lambda *cell: [500])
    text = words(suite.report("--show", "published"))
    assert "this suite USRA 3 500 ± 0 from elsewhere USRA [1] 949 SVEA [1] 892" in text
    assert "[1] USRA paper, Table I (best policy of one run)." in text
    assert "‡" not in text
    assert "This suite has the raycast renderer and an action repeat of 4." in text


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"frames": 3_000_000}, "2M frames against 3M here"),
        ({"scale": "42 px"}, "a reduced scale here"),
        (
            {"definition": {"evaluate": {"domains": {"video_easy": {"type": "video_hard"}}}}},
            "video_easy here is video_hard",
        ),
        ({"assets": "synthetic"}, "dmcgb assets against synthetic here"),
        (
            {"domains": [DomainColumn(label="video_easy", assets_note="6 of 10 clips")]},
            "video_easy here: 6 of 10 clips",
        ),
    ],
)
def test_published_figures_are_flagged_where_scale_or_assets_differ(made_up, change, reason):
    text = words(made_up(**{"domains": ["video_easy"]} | change).report("--show", "published"))
    assert "USRA [1] 862‡" in text
    assert f"one run). ‡ Not like for like: {reason}." in text


def test_a_users_results_are_matched_by_name_and_none_vanishes_unsaid(made_up, file):
    suite = made_up(domains=["color_hard"])
    file.write_text(HEADER + "Mine,Walker Walk,Color (Hard),801,9\nMine,walker-walk,colour_hard,700")
    text = words(suite.report("--outside", file))
    assert "Mine [1] 801 (9)‡" in text
    assert "Left out, as not in this suite: 1 result, for colour_hard on walker-walk." in text
    file.write_text(HEADER + "Mine,cheetah-run,train,700")
    assert "this suite has the tasks walker-walk" in suite.refusal("--outside", file)

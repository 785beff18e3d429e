"""The Granian server, run as a subprocess."""

import re
import subprocess
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from random import Random

from tests.study_app.support import (
    SCALES,
    SQLITE_ONLY,
    Visitor,
    create_proxy_app,
    kill_server,
    read_participants,
    run_server,
    serve_in_thread,
    wait_until,
)


def test_two_servers_balance_assignment_and_log_no_ip_address(
    open_study, read_export, settings, tmp_path
):
    open_study(tracks=6)
    with (
        (tmp_path / "log").open("wb") as log,
        run_server("--workers", "1", stdout=log, stderr=log) as first_server,
        run_server("--workers", "1", stdout=log, stderr=log) as second_server,
        ThreadPoolExecutor(16) as pool,
    ):
        proxies = [create_proxy_app(first_server.url), create_proxy_app(second_server.url)]
        visitors = [
            Visitor(proxies[index % 2], X_Forwarded_For="203.0.113.77") for index in range(17)
        ]
        list(pool.map(Visitor.finish_study, visitors))
    ratings = read_export()
    assert len(ratings) == 17 * 3 * len(SCALES)
    assert set(Counter(row["track"] for row in ratings[::5]).values()) == {8, 9}
    log_lines = [
        line for line in (tmp_path / "log").read_text().splitlines() if "http://" not in line
    ]
    assert not re.search(r"\d+\.\d+\.\d+\.\d+", "".join(log_lines))
    assert "203.0.113.77" not in repr(read_participants())


def test_sigkill_loses_no_acknowledged_rating(app, open_study, read_export):
    open_study(tracks=12)
    acknowledged_ratings = []

    def submit_ratings(visitor):
        with suppress(OSError, HTTPException, AssertionError):
            visitor.advance_to("Piece")
            key = visitor.client.get_cookie("participant", path="/s/test/").value
            while visitor.page.audio:
                position = visitor.page.heading.split()[1]
                answers = {
                    scale: str(Random(f"{key}{position}{scale}").randint(1, 7)) for scale in SCALES
                }
                form = visitor.page.form
                response = visitor._send_request(
                    "POST", form.action, data=form.hidden_fields | answers
                )
                if response.status_code != 303:
                    return
                acknowledged_ratings.extend((key, position, *answer) for answer in answers.items())
                visitor.open_page()

    with ThreadPoolExecutor(8) as pool, run_server() as server:
        proxy = create_proxy_app(server.url)
        visitors = [Visitor(proxy) for _ in range(10)]
        for visitor in visitors:
            pool.submit(submit_ratings, visitor)
        wait_until(lambda: len(acknowledged_ratings) > 80)
        kill_server(server)
    columns = ("participant", "position", "scale", "rating")
    stored_ratings = {
        tuple(row[column] for column in columns) for row in read_export("ratings", "--all")
    }
    codes = {participant.key: participant.code for participant in read_participants()}
    assert {(codes[key], *rating) for key, *rating in acknowledged_ratings} <= stored_ratings
    assert len(stored_ratings) < 10 * 6 * len(SCALES)

    with serve_in_thread(app, server.port):
        for visitor in visitors:
            visitor.open_page()
            visitor.finish_study()
    assert len(read_export()) == 10 * 6 * len(SCALES)


@SQLITE_ONLY
def test_demo_serves_study_and_prints_report_url_and_credentials(app, run_seasoning, read_export):
    with run_server(command="demo", stdout=subprocess.PIPE, text=True) as server:
        visitor = Visitor(create_proxy_app(server.url))
        assert "synthetic" in visitor.open_page("/s/demo/").html.lower()
        assert "Choose another" in run_seasoning("serve", "--port", server.port, fails=True)
    output = server.stdout.read()
    assert f"{server.url}/s/demo/" in output
    assert "demo --template NAME" in output and "paired-comparison" in output
    with urllib.request.urlopen(re.search(r"file:\S+", output)[0]) as report:
        assert b"simulated" in report.read()
    researcher = Visitor(app)
    researcher.open_page("/dashboard/")
    password = re.search(r"password: (\S+)\)", output)[1]
    assert researcher.submit_form(name="demo", password=password).heading == "Studies"
    assert [row["simulated"] for row in read_export("participants", slug="demo")] == ["1"] * 49

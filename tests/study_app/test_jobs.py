import os
from contextlib import suppress

from filelock import FileLock

from study_app.jobs import MAX_FINISHED_JOBS, MAX_PENDING_JOBS, create_job, list_jobs
from tests.study_app.support import SQLITE_ONLY, wait_until

pytestmark = SQLITE_ONLY


def test_jobs_wait_for_queue_lock_and_record_status_and_errors(app, settings, monkeypatch):
    # The tests' sitecustomize module would disable `os.nice`.
    monkeypatch.delenv("PYTHONPATH")
    successful_job, failing_job = (
        create_job(settings, "a", "kind"),
        create_job(settings, "b", "kind"),
    )
    with FileLock(settings.jobs_directory / "queue.lock"):
        runners = [
            successful_job.start_command(settings, "status"),
            failing_job.start_command(settings, "status", "absent"),
        ]
        wait_until(
            lambda: all(
                (job.directory / "claimed").exists() for job in (successful_job, failing_job)
            )
        )
        assert (successful_job.status, failing_job.status) == ("waiting", "waiting")
        assert {os.getpriority(os.PRIO_PROCESS, runner.pid) for runner in runners} == {19}
        for runner in runners:
            # Where permitted, restore the priority so that other tests do not starve the job.
            with suppress(PermissionError):
                os.setpriority(os.PRIO_PROCESS, runner.pid, 0)
    for runner in runners:
        runner.wait()
    assert (successful_job.status, failing_job.status) == ("done", "failed")
    assert "'absent'" in failing_job.errors[0] and not failing_job.errors[0].startswith("Error")


def test_pruning_retains_last_success_and_other_accounts_jobs(app, settings, advance_clock):
    def add_finished_job(account, exit_status):
        advance_clock(1)
        job = create_job(settings, "a", "kind", account)
        for name, text in [("job.json", "[]"), ("claimed", ""), ("exit", exit_status)]:
            (job.directory / name).write_text(text)
        return job

    other_account_job, _, last_success = (
        add_finished_job(account, "0") for account in ("other", "lab", "lab")
    )
    failures = [add_finished_job("lab", "1") for _ in range(MAX_FINISHED_JOBS + 1)]
    advance_clock(1)
    job = create_job(settings, "a", "kind", "lab")
    job.start_command(settings, "--version").wait()
    assert list_jobs(settings, "a", "kind") == [
        job,
        *failures[:0:-1],
        last_success,
        other_account_job,
    ]


def test_killed_job_has_failed_status(app, settings):
    job = create_job(settings, "a", "kind")
    with FileLock(settings.jobs_directory / "queue.lock"):
        runner = job.start_command(settings, "status")
        wait_until((job.directory / "claimed").exists)
        runner.kill()
        runner.wait()
    assert job.status == "failed"


def test_pending_job_count_is_limited(settings):
    jobs = [create_job(settings, "a", "kind") for _ in range(MAX_PENDING_JOBS + 1)]
    assert all(jobs[:-1])
    assert jobs[-1] is None

"""Whether any sandbox worker can take jobs."""

from collections.abc import Sequence

from evaluation.jobs.models import Job, Worker

NO_WORKER = "No sandbox worker is running. The site's operator starts one with `cleanroom worker sandbox`."


def sandbox_problem() -> str:
    """Why no job can start, or nothing."""
    return common_problem(list(Worker.objects.alive()))


def common_problem(alive: Sequence[Worker]) -> str:
    if not alive:
        return NO_WORKER
    return alive[0].problem if all(worker.problem for worker in alive) else ""


def idle_slots() -> int:
    slots = dict(Worker.objects.able().values_list("name", "slots"))
    return max(0, sum(slots.values()) - Job.objects.running().filter(worker__in=slots).count())

from typing import Any

import django.db.models.deletion
from django.db import migrations, models

_OF_EARLIER_WORK = ("cost_usd", "calls", "tokens")


def list_tries(apps: Any, schema_editor: Any) -> None:
    """Share each run's spend among its tries, and give a task that was run again the sum of its own."""
    for run in apps.get_model("hosted", "HostedRun").objects.all():
        for attempt in run.entry.attempts.exclude(trajectory="").select_related("task"):
            tries = list(attempt.earlier_work.order_by("pk").values(*_OF_EARLIER_WORK))
            own = (*_OF_EARLIER_WORK, "input_tokens", "output_tokens")
            for figures in [*tries, {name: getattr(attempt, name) for name in own}]:
                run.spends.create(task=attempt.task.slug, was_kept=True, **figures)
            if tries:
                sums = {name: models.Sum(name) for name in _OF_EARLIER_WORK}
                vars(attempt).update(run.spends.filter(task=attempt.task.slug).aggregate(**sums))
                attempt.save(update_fields=_OF_EARLIER_WORK)
                suite = apps.get_model("entries", "Suite").objects.filter(pk=run.entry.suite_id)
                suite.update(scored_with="")  # so that it is rescored
        for task in run.open_tasks.exclude(spent_usd=0):
            run.spends.create(task=task.attempt.task.slug, open_task=task, cost_usd=task.spent_usd)
        rest = run.spent_usd - run.spends.aggregate(usd=models.Sum("cost_usd", default=0))["usd"]
        if abs(rest) > 1e-9:
            run.spends.create(task="", cost_usd=rest)


class Migration(migrations.Migration):
    dependencies = [("hosted", "0005_end_rejected_runs"), ("entries", "0013_outdated_results")]

    operations = [
        migrations.CreateModel(
            name="Spend",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "task",
                    models.CharField(
                        help_text="Blank where an earlier release did not record it.", max_length=200
                    ),
                ),
                ("cost_usd", models.FloatField(null=True)),
                (
                    "in_flight_usd",
                    models.FloatField(default=0, help_text="The part that is an estimate for the last call."),
                ),
                ("calls", models.FloatField(null=True)),
                ("tokens", models.FloatField(null=True)),
                ("input_tokens", models.FloatField(null=True)),
                ("output_tokens", models.FloatField(null=True)),
                ("was_kept", models.BooleanField(default=False, help_text="Its work became the attempt's.")),
                (
                    "open_task",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="spends",
                        to="hosted.opentask",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="spends",
                        to="hosted.hostedrun",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.RunPython(list_tries, migrations.RunPython.noop),
        migrations.RemoveField(model_name="hostedrun", name="spent_usd"),
        migrations.RemoveField(model_name="opentask", name="spent_usd"),
    ]

from typing import Any

from django.db import migrations, models
from django.utils import timezone


def read_again(apps: Any, schema_editor: Any) -> None:
    """Token counters were totalled wrongly, and the audit passed over parts of long programs."""
    logged = apps.get_model("entries", "Attempt").objects.exclude(trajectory="")
    logged.update(audited_trajectory="", audit_due=None, audit_tries=0)
    uploads = apps.get_model("entries", "Upload").objects
    kept = uploads.filter(state="scored", entry__in=logged.values("entry")).exclude(file="")
    firsts = kept.order_by().values("entry").annotate(first=models.Min("pk")).values("first")
    uploads.filter(pk__in=firsts).update(recount_due=timezone.now())


class Migration(migrations.Migration):
    dependencies = [
        ("entries", "0020_private_notes"),
    ]

    operations = [
        migrations.AddField(
            model_name="upload",
            name="recount_due",
            field=models.DateTimeField(help_text="When to read its entry's usage again, if ever.", null=True),
        ),
        migrations.AddField(
            model_name="upload",
            name="recount_tries",
            field=models.PositiveSmallIntegerField(default=0),
        ),
        migrations.RunPython(read_again),
    ]

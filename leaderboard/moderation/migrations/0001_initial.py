import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("entries", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="review",
                        serialize=False,
                        to="entries.entry",
                    ),
                ),
                (
                    "round",
                    models.PositiveIntegerField(
                        default=0, help_text="Rises each time the team asks to publish."
                    ),
                ),
                ("asked_at", models.DateTimeField(null=True)),
                (
                    "held",
                    models.BooleanField(
                        default=False, help_text="Turned down, so it needs approval on any site."
                    ),
                ),
                (
                    "settled_disputes",
                    models.PositiveIntegerField(default=0, help_text="Disputed tasks already looked at."),
                ),
            ],
        ),
    ]

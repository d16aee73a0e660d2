from celery import shared_task


@shared_task
def remove_abandoned_uploads() -> None:
    from leaderboard.submitting.resumable import remove_abandoned

    remove_abandoned()

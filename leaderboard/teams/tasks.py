from celery import shared_task
from django.core.mail import send_mail


@shared_task(autoretry_for=(OSError,), retry_backoff=60, max_retries=8)
def deliver_mail(address: str, subject: str, body: str) -> None:
    send_mail(subject, body, None, [address])

"""How outcomes leave the queue. All are sent in the transaction that ends the jobs, in this order.

So what a receiver writes is stored exactly once, and if it raises, the job has not ended.
"""

from django.dispatch import Signal

jobs_ending = Signal()
"""`suites` (slugs): no job's row is locked yet. Take here any lock that must come before those."""

job_done = Signal()
"""`job`, `result`: what the job's handler returned."""

jobs_ended = Signal()
"""`jobs`: each is now done, failed or cancelled, for good."""

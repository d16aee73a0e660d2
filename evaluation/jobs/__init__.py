"""The queue of sandbox work. The database holds each job's state, and the broker only wakes workers."""

"""Running a suite on a Dask cluster.

The client (`executor`) submits one Dask `task` for each share of the trials in flight. The task
keeps a `host` process, which unpacks the `bundle` and runs the same pool as a local run. What the
pool writes comes back through the host's `outbox` to the client's `ledger`.
"""

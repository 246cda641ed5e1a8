"""Running a suite on a Dask cluster.

The client (`executor`, `seating`, `intake`) calls a `relay` inside each Dask worker. The relay
keeps a `host` process, which unpacks the `bundle` and runs the same pool as a local run.
"""

"""A job as a series of parts, which can be resumed after a kill or shared among Dask workers."""

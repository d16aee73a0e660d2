"""`cleanroom submit`: sends a run to a site. It needs no database, and never loads Django."""

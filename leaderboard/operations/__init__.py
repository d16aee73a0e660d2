"""Running a site: health, metrics, housekeeping and backups."""

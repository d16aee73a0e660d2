"""What the pages, the CSV files and the API show, worked out apart from any request."""

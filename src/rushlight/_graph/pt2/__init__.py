"""The `.pt2` format: a zip file with an exported program as JSON, and a record for each storage."""

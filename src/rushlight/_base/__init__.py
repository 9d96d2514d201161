"""What everything else stands on: dtypes, layouts, errors, switches, threads, generators and processes."""

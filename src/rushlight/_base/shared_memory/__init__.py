"""Memory that processes share: mapped files, files with no name, and the passing of them between processes."""

"""The operators, one file to a family. Importing a file defines its operators; `_publish` makes them public."""

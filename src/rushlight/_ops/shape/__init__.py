"""Views, and copies that hold the same elements in other places."""

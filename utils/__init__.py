"""The leaves of the project. Internal: nothing here is part of the public surface."""

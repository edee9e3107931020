"""A user's own code: importing it, blaming it, and looking inside its objects."""

"""Reading and writing files as people use them: text, TOML, CSV and tables."""

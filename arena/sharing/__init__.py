"""One web page on which players can be played, watched and reviewed."""

"""Learning by evolution: populations, their fitness and its hints."""

"""What a run writes: its folder, its saves, and the record of what it was made from."""

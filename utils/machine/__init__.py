"""The computer: its cores, memory and devices, compiled kernels, and other processes."""

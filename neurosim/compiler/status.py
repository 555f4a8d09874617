"""What a kernel returns. Any bit makes the time loop finish the step and hand over to Python."""

FULL = 1  # a buffer might not hold another step
NOT_FINITE = 2  # a value may have become NaN or infinite
BAD_INPUT = 4  # that happened in a kernel that gives input to neurons

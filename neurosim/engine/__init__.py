"""Arrays, queues and the time loop. The engine knows no particular model."""

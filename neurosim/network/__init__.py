"""What users hold: networks, populations, synapses, patterns and recorders."""

"""Model files. Each TOML file here is a neuron or a rule, in the form that users write."""

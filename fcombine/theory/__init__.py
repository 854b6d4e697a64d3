"""What the papers prove: bounds as pure functions, and the certificates that apply them to a run."""

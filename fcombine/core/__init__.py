"""What compiled code shares: the compile policy, vector maths, the tape and option strings."""

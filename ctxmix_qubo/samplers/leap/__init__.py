"""D-Wave Leap's QPU and hybrid solvers, and a simulation of the QPU that needs no account."""

"""Statistics on weighted draws: sequential Monte Carlo, quadrature, estimates and their errors."""

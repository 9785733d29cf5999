"""What users bring: text, tables, logic, quantities, their own code, and priors."""

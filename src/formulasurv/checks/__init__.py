"""Whether a model suits its data and its priors."""
